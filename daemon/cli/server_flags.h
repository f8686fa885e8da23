// Which daemon a command talks to.
#pragma once

#include <string>
#include <vector>

#include "daemon/cli/command.h"
#include "daemon/cli/connection.h"

namespace ringside::cli {

class ServerFlags {
 public:
  // --server, --tls-cert, --tls-key, --tls-ca and --insecure.
  void AddTo(std::vector<Flag>& flags);

  bool is_remote() const { return !address_.empty(); }

  // To --server, else to the daemon that is listening, else to the user's own store.
  Connection Connect() const;
  // To the daemons that hold live processes: as above, but in place of the user's own store, to
  // the embedded daemon of each `ringside run` that is under way. There may be none.
  std::vector<Connection> ConnectToLive() const;

 private:
  std::optional<Connection> ConnectToListening() const;

  std::string address_;
  TlsFiles tls_;
  bool insecure_ = false;
};

// Throws unless it is HOST:PORT.
void CheckTcpAddress(const std::string& flag, const std::string& address);

}  // namespace ringside::cli
