// The whole terminal, borrowed for a live view.
#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <string>

namespace ringside::cli {

// Make it before any thread starts: it takes the signals that end or resize the view.
class Screen {
 public:
  static constexpr char kQuit = 'q';

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  // Leaves the terminal as it was.
  ~Screen();

  static size_t Height();
  // Lines that do not fit are cut.
  static void Show(const std::string& text);
  // A key, kQuit for a signal to end, or 0 after a resize or once the time has passed.
  char WaitForKey(std::chrono::milliseconds timeout) const;

 private:
  termios saved_{};
  int signals_ = -1;
};

}  // namespace ringside::cli
