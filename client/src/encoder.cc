#include "client/src/encoder.h"

#include <algorithm>
#include <cstring>

#include "client/src/digest.h"
#include "client/src/system.h"

namespace ringside::client {

void Encoder::Bytes(const void* bytes, size_t size) {
  if (memory_ != nullptr && size > 0) std::memcpy(memory_ + size_, bytes, size);
  size_ += size;
}

void Encoder::WholeText(std::string_view text) {
  Struct(static_cast<uint32_t>(text.size()));
  Bytes(text.data(), text.size());
}

void Encoder::Text(std::string_view text) {
  if (text.size() <= kMaxNameBytes) {
    WholeText(text);
    return;
  }
  FixedText<layout::kMaxTextBytes - kMaxNameBytes> ending;
  ending += "...#";
  ending.AppendNumber(Digest().Add(text).low, 16, 16);
  // The whole stays within the limit, and the cut falls between characters of UTF-8.
  size_t kept = kMaxNameBytes - ending.View().size();
  for (int step = 0; step < 3 && (text[kept] & 0xc0) == 0x80; ++step) --kept;
  Struct(static_cast<uint32_t>(kept + ending.View().size()));
  Bytes(text.data(), kept);
  Bytes(ending.View().data(), ending.View().size());
}

// An insertion sort, because qsort may allocate and the pairs are few.
SortedPairs::SortedPairs(const ringside_pair* pairs, size_t count) {
  if (pairs == nullptr) return;
  for (const ringside_pair& pair : std::span(pairs, count)) {
    size_t place = count_;
    while (place > 0 && View(items_[place - 1]->key) > View(pair.key)) --place;
    if (place > 0 && View(items_[place - 1]->key) == View(pair.key)) {
      items_[place - 1] = &pair;
      continue;
    }
    if (count_ == items_.size()) {
      cut_ = true;
      if (place == count_) continue;
    } else {
      ++count_;
    }
    std::copy_backward(items_.begin() + place, items_.begin() + count_ - 1,
                       items_.begin() + count_);
    items_[place] = &pair;
  }
}

}  // namespace ringside::client
