// How a command that serves is asked to stop.
#pragma once

#include <csignal>

namespace ringside::app {

// Make it before any thread starts, so that all of them block the signals.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
      // One that is ignored, as under nohup, stays so.
      if (std::signal(signal, SIG_IGN) == SIG_IGN && signal != SIGTERM) continue;
      std::signal(signal, SIG_DFL);
      sigaddset(&signals_, signal);
    }
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }

  void Wait() const {
    int signal = 0;
    sigwait(&signals_, &signal);
  }

 private:
  sigset_t signals_{};
};

}  // namespace ringside::app
