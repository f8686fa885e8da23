#include <fcntl.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "daemon/app/commands.h"
#include "daemon/app/daemon.h"
#include "daemon/app/logging.h"
#include "daemon/app/runtime_folder.h"
#include "daemon/app/stop_signals.h"
#include "daemon/app/systemd.h"
#include "daemon/cli/embedded.h"
#include "daemon/cli/folders.h"

namespace ringside::app {
namespace {

namespace fs = std::filesystem;

void PrepareProcess() {
  // Each producer takes descriptors, and the usual soft limit is 1,024.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // The calls that would raise these fail instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Each of malloc's arenas keeps as much as its largest query took. By default there are eight for
  // each core, and gRPC's threads get round to ever more of them.
  constexpr int kArenas = 4;
  mallopt(M_ARENA_MAX, kArenas);
}

Descriptors ListenIn(RuntimeFolder& folder) {
  // Whoever finds the API's socket may take it that the other is there.
  return {.ingest_listener = folder.Listen(cli::kIngestSocket),
          .api_listener = folder.Listen(cli::kApiSocket)};
}

int Serve(Config config) {
  PrepareProcess();
  const StopSignals stops;
  StartLogging();
  Systemd systemd;
  Descriptors descriptors{std::move(systemd.ingest_listener), std::move(systemd.api_listener)};
  std::optional<RuntimeFolder> folder;
  if (descriptors.api_listener.valid()) {
    config.runtime_dir = SocketPathOf(descriptors.api_listener.get()).parent_path();
  } else {
    descriptors = ListenIn(folder.emplace(config.runtime_dir, /*shared=*/geteuid() == 0));
  }
  descriptors.keeper = systemd.TakeKeeper();

  Daemon daemon(config, std::move(descriptors), /*embedded=*/false);
  const std::jthread watchdog =
      systemd.Ready([&](auto patience) { return daemon.ingestor().IsLive(patience); });
  spdlog::info("ready in {}, with the store in {}", config.runtime_dir.string(),
               config.store.directory.string());
  stops.Wait();
  spdlog::info("stopping");
  // No producer may connect after the last drain.
  if (folder) folder->RemoveSockets();
  return 0;
}

// A pipe of the launcher's must close with its command, not with us.
void CloseInheritedDescriptors() {
  std::vector<int> inherited;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : inherited) {
    if (fd > STDERR_FILENO) close(fd);
  }
}

bool HasProducers(ingest::Ingestor& ingestor) {
  ingestor.Sync(std::chrono::minutes(1)).IgnoreError();
  return !ingestor.Status({.sees_all = true}).producers.empty();
}

// See cli::EmbeddedDaemon. Signals stay blocked: a scheduler sends them to all of a job's
// processes, and the job has yet to record its end.
int ServeEmbedded(const fs::path& runtime_dir) {
  CloseInheritedDescriptors();
  PrepareProcess();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  spdlog::set_level(spdlog::level::off);
  const Config config{.host_name = cli::HostName(),
                      .runtime_dir = runtime_dir,
                      .store = {.directory = cli::StateDir(), .adopts_stored_limits = true}};
  RuntimeFolder folder(runtime_dir, /*shared=*/false);
  Daemon daemon(config, ListenIn(folder), /*embedded=*/true);

  std::cout << cli::EmbeddedDaemon::kReady << std::flush;
  const model::UniqueFd null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(null.get(), STDERR_FILENO);
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  if (HasProducers(daemon.ingestor())) {
    std::cout << "staying\n" << std::flush;
    while (!daemon.ingestor().Status({.sees_all = true}).producers.empty()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }
  folder.RemoveSockets();
  std::error_code ignored;
  fs::remove(runtime_dir / RuntimeFolder::kLockFile, ignored);
  fs::remove(runtime_dir, ignored);
  return 0;
}

}  // namespace

cli::Command DaemonCommand() {
  struct Flags {
    ConfigFlags config;
    std::string embedded_in;
  };
  const auto flags = std::make_shared<Flags>();
  cli::Command command{
      "daemon", "Drain, store and serve what this host records",
      "Stays in the foreground until SIGTERM. Run by root, it serves every local user.\n"
      "RINGSIDE_RUNTIME_DIR names the folder of its sockets, and RINGSIDE_STATE_DIR that of its\n"
      "store. No TCP port is open unless a flag asks for one."};
  flags->config.AddTo(command.flags);
  command.flags.push_back({.names = "--embedded", .target = &flags->embedded_in, .hidden = true});
  command.run = [flags] {
    return flags->embedded_in.empty() ? Serve(flags->config.Load())
                                      : ServeEmbedded(flags->embedded_in);
  };
  return command;
}

}  // namespace ringside::app
