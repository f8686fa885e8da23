// The command line's one error policy: throw, and Main prints one line and exits with status 2.
#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace ringside::cli {

inline constexpr int kErrorStatus = 2;

// Its message names the cause, for users.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The daemon or its store cannot be reached, as opposed to a request that is wrong.
class Unavailable : public Error {
 public:
  using Error::Error;
};

// "`what`: " and the meaning of errno.
inline Error SystemError(const std::string& what) {
  return Error(what + ": " + std::strerror(errno));
}

}  // namespace ringside::cli
