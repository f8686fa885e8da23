// Connects to a unix socket and hangs up, until that fails. Prints why it did.

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <iostream>
#include <string_view>

int main(int /*argc*/, char** argv) {
  sockaddr_un address = {AF_UNIX};
  std::string_view(argv[1]).copy(address.sun_path, sizeof address.sun_path - 1);
  int error = 0;
  while (error == 0) {
    const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
      error = errno;
    close(connection);
  }
  const char* const other = error == EACCES ? "barred" : std::strerror(error);
  std::cout << (error == EAGAIN ? "full" : other) << '\n';
}
