#pragma once

#include <ringside/hooks.h>

#include <new>

namespace ringside::torch {

// Runs code that allocates on behalf of PyTorch or Python, which must never see it fail.
template <typename Work>
void Guarded(const Work& work) noexcept {
  try {
    work();
  } catch (const std::bad_alloc&) {
    ringside_count_loss(RINGSIDE_DROPPED, RINGSIDE_TEXT("the PyTorch hooks ran out of memory"), {},
                        1);
  }
}

}  // namespace ringside::torch
