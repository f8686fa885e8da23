// Runs a command as a child, so that to everyone else the launcher seems to be that command.
#pragma once

#include <string>
#include <vector>

namespace ringside::app {

// Returns its wait status. It gets our descriptors, environment and signal settings, and each
// signal that is sent to us alone. Call it before any thread starts. Throws if it cannot be
// started.
int Supervise(const std::vector<std::string>& command);

// Becomes the command. Throws if it cannot be started.
[[noreturn]] void Become(const std::vector<std::string>& command);

// Dies of the signal that killed the child, or else returns the child's exit status.
int EndLike(int wait_status);

}  // namespace ringside::app
