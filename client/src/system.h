// The client's only ways to the kernel and the allocator. None changes errno, and none is a point
// at which a thread can be cancelled.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "client/src/keep_errno.h"

namespace ringside::client {

// Returns the result, or minus the error.
template <typename... Arguments>
int64_t Syscall(int number, Arguments... arguments) {
  const KeepErrno keep;
  const int64_t result = syscall(number, arguments...);
  return result < 0 ? -errno : result;
}

enum class OnFork : uint8_t { kKeep, kWipe };

// Zeroed private memory that costs nothing until it is touched, or null.
void* MapPrivate(size_t size_bytes, OnFork on_fork);
void Unmap(void* memory, size_t size_bytes);

// Empty where the variable is unset, and in a program that runs with raised privileges.
std::string_view Environment(const char* name);

// The start of a file, or nothing.
std::string_view ReadStart(const char* path, std::span<char> buffer);

// Writes the parts as one line, and raises no SIGPIPE.
void PrintLine(std::string_view prefix, std::string_view text);

// A descriptor that the program may close, and whose number it may reuse, behind our back. All
// zeros is none.
class GuardedFd {
 public:
  // Takes the result of a call that makes a descriptor, and moves it clear of the standard streams.
  static GuardedFd Adopt(int64_t result);

  bool IsSet() const { return number_ != 0; }
  // The number, or -1 unless it still stands for the file that was adopted.
  int Get() const;
  void Close();

 private:
  int number_ = 0;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
};

// Bounded text with a terminator, built without allocating.
template <size_t kCapacity>
class FixedText {
 public:
  FixedText& operator+=(std::string_view text) {
    for (const char letter : text) {
      if (size_ == kCapacity) {
        cut_ = true;
        break;
      }
      letters_[size_++] = letter;
    }
    return *this;
  }

  void AppendNumber(uint64_t number, uint64_t base, size_t least_digits = 1) {
    char digits[20];  // NOLINT(modernize-avoid-c-arrays)
    size_t count = 0;
    for (; number != 0 || count < least_digits; number /= base) {
      digits[sizeof digits - ++count] = "0123456789abcdef"[number % base];
    }
    *this += {digits + sizeof digits - count, count};
  }

  std::string_view View() const { return {letters_, size_}; }
  const char* Terminated() const { return letters_; }
  bool WasCut() const { return cut_; }

 private:
  char letters_[kCapacity + 1] = {};  // NOLINT(modernize-avoid-c-arrays)
  size_t size_ = 0;
  bool cut_ = false;
};

}  // namespace ringside::client
