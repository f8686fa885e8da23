// Keeps PyTorch from rebuilding its lists of callbacks when nothing has changed.
//
// The autograd engine sets a thread's state before and after each node, and each time builds the
// list of every scope again. One callback is enough to make that allocate, which costs a step of
// small operators more than all that we record in it.
#pragma once

namespace ringside::torch {

// For the versions whose state is known to be all in ThreadState. Where the calls cannot be
// redirected, they stay as they are.
void SkipNeedlessRebuilds(void* library);

}  // namespace ringside::torch
