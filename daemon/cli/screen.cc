#include "daemon/cli/screen.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <vector>

namespace ringside::cli {
namespace {

// The alternate screen, with no cursor and no wrapping.
constexpr char kEnterScreen[] = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr char kLeaveScreen[] = "\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr char kTopLeft[] = "\x1b[H";
constexpr char kClearLineAndNext[] = "\x1b[K\n";
constexpr char kClearBelow[] = "\x1b[J";

}  // namespace

Screen::Screen() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGWINCH}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  signals_ = signalfd(-1, &signals, SFD_CLOEXEC);

  tcgetattr(STDIN_FILENO, &saved_);
  termios keys = saved_;
  keys.c_lflag &= ~(ICANON | ECHO);
  // Ctrl-Z would leave the shell on our screen.
  keys.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  std::cout << kEnterScreen << std::flush;
}

Screen::~Screen() {
  std::cout << kLeaveScreen << std::flush;
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_);
  close(signals_);
}

size_t Screen::Height() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_row != 0 ? size.ws_row : 24;
}

void Screen::Show(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  lines.resize(std::min(lines.size(), Height()));
  std::cout << kTopLeft << absl::StrJoin(lines, kClearLineAndNext) << kClearBelow << std::flush;
}

char Screen::WaitForKey(std::chrono::milliseconds timeout) const {
  std::array<pollfd, 2> sources = {{{STDIN_FILENO, POLLIN}, {signals_, POLLIN}}};
  if (poll(sources.data(), sources.size(), static_cast<int>(timeout.count())) <= 0) return 0;
  if (signalfd_siginfo signal{}; sources[1].revents != 0) {
    return read(signals_, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGWINCH ? 0 : kQuit;
  }
  char key = 0;
  return read(STDIN_FILENO, &key, 1) == 1 ? key : kQuit;
}

}  // namespace ringside::cli
