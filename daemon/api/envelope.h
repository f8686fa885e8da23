// The fields that every query's response has, whatever its type.
#pragma once

#include <google/protobuf/message.h>

#include "ringside/v1/common.pb.h"

namespace ringside::api {

template <typename Part>
Part& PartOf(google::protobuf::Message& response, const char* name) {
  const auto* field = response.GetDescriptor()->FindFieldByName(name);
  return static_cast<Part&>(*response.GetReflection()->MutableMessage(&response, field));
}

inline v1::Page& PageOf(google::protobuf::Message& response) {
  return PartOf<v1::Page>(response, "page");
}

inline v1::Coverage& CoverageOf(google::protobuf::Message& response) {
  return PartOf<v1::Coverage>(response, "coverage");
}

}  // namespace ringside::api
