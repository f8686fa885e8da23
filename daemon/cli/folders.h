// Where sockets and stores are, unless the operator says otherwise.
#pragma once

#include <sys/un.h>

#include <filesystem>
#include <optional>
#include <string>

namespace ringside::cli {

inline constexpr char kApiSocket[] = "api.sock";
inline constexpr char kIngestSocket[] = "ingest.sock";

// As an absolute path, unless the variable is unset or empty.
std::optional<std::filesystem::path> FolderFromEnvironment(const char* variable);

// RINGSIDE_RUNTIME_DIR, if it is set.
std::optional<std::filesystem::path> ChosenRuntimeDir();
std::filesystem::path SystemRuntimeDir();
// Not under XDG_RUNTIME_DIR, which differs between a user's shells and batch jobs.
std::filesystem::path UserRuntimeDir();
// The runtime folder in which a daemon is listening, searched as the client does.
std::optional<std::filesystem::path> FindDaemon();
// The same, as if RINGSIDE_RUNTIME_DIR were not set.
std::optional<std::filesystem::path> FindUsualDaemon();

// RINGSIDE_STATE_DIR, else the user's own folder for this host.
std::filesystem::path StateDir();
std::string HostName();

// Whether it is a real folder that only this user can enter.
bool IsPrivateFolder(const std::filesystem::path& folder);
// Throws if the path is too long for a socket.
sockaddr_un SocketAddress(const std::filesystem::path& socket_path);
bool IsListening(const std::filesystem::path& socket_path);

}  // namespace ringside::cli
