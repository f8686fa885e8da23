#include "daemon/model/source.h"

namespace ringside::model {

std::string_view OriginName(Origin origin) {
  switch (origin) {
    case Origin::kUser:
      return "user";
    case Origin::kScope:
      return "scope";
    case Origin::kOperator:
      return "operator";
    case Origin::kNvtx:
      return "nvtx";
    case Origin::kCuda:
      return "cuda";
  }
  return {};
}

}  // namespace ringside::model
