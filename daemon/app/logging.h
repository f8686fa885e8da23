// The daemon's log.
#pragma once

namespace ringside::app {

// Sends spdlog's messages to stderr, one line each whatever text they quote. A line starts with
// its priority if stderr is the journal, and with the time and level otherwise.
void StartLogging();

}  // namespace ringside::app
