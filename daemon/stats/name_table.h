// What a reducer keeps for the names that changed since it last flushed.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "daemon/model/source.h"

namespace ringside::stats {

// A name that has not changed costs four bytes and no time.
template <typename T>
class NameTable {
 public:
  struct Entry {
    model::NameId name;
    T value;
  };

  // Valid until another name is added.
  T& operator[](model::NameId name) {
    if (name >= places_.size() || places_[name] == 0) [[unlikely]] {
      Insert(name);
    }
    return entries_[places_[name] - 1].value;
  }

  // In the order in which the names came.
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  // Keeps the memory for as many names again, unless there were none.
  void Clear() {
    if (entries_.empty()) entries_.shrink_to_fit();
    Unlist();
    entries_.clear();
  }

  // The same, but the entries live on.
  std::vector<Entry> Take() {
    Unlist();
    std::vector<Entry> taken = std::exchange(entries_, {});
    entries_.reserve(taken.size());
    return taken;
  }

 private:
  void Unlist() {
    for (const Entry& entry : entries_) places_[entry.name] = 0;
  }

  [[gnu::noinline]] void Insert(model::NameId name) {
    if (name >= places_.size()) places_.resize(size_t{name} + 1);
    entries_.push_back({name, T{}});
    places_[name] = entries_.size();
  }

  // One more than the index into entries_, or 0.
  std::vector<uint32_t> places_;
  std::vector<Entry> entries_;
};

}  // namespace ringside::stats
