#include "client/src/writer.h"

namespace ringside::client {

void Writer::Borrow() {
  if (thread_ != nullptr) thread_ = thread_->OwnRegion()->TakeThread();
  borrowed_ = true;
  if (thread_ == nullptr) CountShortage(layout::Shortage::kNoRoom);
}

void Writer::CountLoss(ringside_loss loss, std::string_view reason, std::string_view affects,
                       uint64_t count) {
  const Name* name = Global().names.Loss(reason, affects);
  CountUnringed(name != nullptr ? name->id : 0, loss == RINGSIDE_SAMPLED_OUT ? count : 0,
                loss == RINGSIDE_DROPPED ? count : 0, loss == RINGSIDE_REFUSED ? count : 0);
}

void CountLoss(ringside_loss loss, std::string_view reason, std::string_view affects,
               uint64_t count) {
  if (count == 0) return;
  if (Writer writer; writer) writer.CountLoss(loss, reason, affects, count);
}

extern "C" RINGSIDE_API void ringside_count_loss(ringside_loss loss, ringside_text reason,
                                                 ringside_text affects, uint64_t count) {
  CountLoss(loss, View(reason), View(affects), count);
}

}  // namespace ringside::client
