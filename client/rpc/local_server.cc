#include "client/rpc/local_server.h"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "absl/strings/match.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "proto/key_builder.h"

namespace cubinet {
namespace {

constexpr std::chrono::seconds kPatience{20};
constexpr std::chrono::milliseconds kPause{20};

// Whether `done` came true in time.
template <typename Condition>
bool Await(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

// Its holder may have been suspended.
absl::StatusOr<Fd> LockInTime(const std::string& path) {
  absl::StatusOr<Fd> lock;
  Await([&] { return !absl::IsAlreadyExists((lock = LockFile(path, /*wait=*/false)).status()); });
  return lock;
}

absl::Status StopListener(const SocketAddress& address) {
  const int pid = address.ListeningProcess();
  if (pid == 0) return absl::OkStatus();
  if (pid > 0 && kill(pid, SIGTERM) == 0 &&
      Await([&] { return address.ListeningProcess() == 0; })) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat("cannot stop the cubinetd on ", address.path(),
                                                    "; end it, or use another CUBINET_CACHE_DIR"));
}

}  // namespace

LocalServer::LocalServer(const std::string& cache_dir)
    : directory_(
          JoinPath(RealPath(".").value_or("/"), JoinPath(cache_dir, "server/" + HostName()))) {}

std::string LocalServer::Address() const { return "unix:" + JoinPath(directory_, "cubinetd.sock"); }

Digest LocalServer::Identity() const {
  KeyBuilder key("local-server/1");
  const std::string server = FindOwnProgram("cubinetd").value_or("");
  key.Add("server", FileStamp(server)).Add("config", FileStamp(UserServerConfigPath()));
  for (const char* worker : {"cubinet-worker-nvidia", "cubinet-worker-llvm"}) {
    key.Add("worker", FileStamp(JoinPath(ParentOf(server), worker)));
  }
  return key.Add("toolchains", DefaultToolchainDirectories()).Finish();
}

absl::Status LocalServer::Start() const {
  CUBINET_ASSIGN_OR_RETURN(const std::string program, FindOwnProgram("cubinetd"));
  Command command{
      .arguments = {program, "--per-user", "--data-dir", directory_, "--listen", Address()},
      .environment = {{"LC_ALL=C"}}};
  for (const std::string& directory : DefaultToolchainDirectories()) {
    command.arguments.insert(command.arguments.end(), {"--toolchain-dir", directory});
  }
  if (const std::string config = UserServerConfigPath(); IsFile(config)) {
    command.arguments.insert(command.arguments.end(), {"--config", config});
  }
  absl::Status status;
  // A server that has stopped listening holds its data for a moment longer.
  Await([&] {
    status = RunAndCapture(command).status();
    return !absl::StrContains(status.message(), "another cubinetd is using");
  });
  if (status.ok()) return status;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot start the per-user server: ", status.message()));
}

absl::StatusOr<SocketAddress> LocalServer::Connect() const {
  if (const absl::Status created = CreateDirectories(directory_); !created.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(created.message(),
                     "; point CUBINET_CACHE_DIR at a writable folder, or set CUBINET_SERVER"));
  }
  CUBINET_ASSIGN_OR_RETURN(SocketAddress address, SocketAddress::Open(Address()));
  const std::string identity = Identity().Hex();
  const std::string identity_path = JoinPath(directory_, "identity");
  const auto is_ours = [&] {
    // Without the file, which a full disk can cause, there is nothing to hold against the server.
    return address.ListeningProcess() != 0 &&
           ReadFile(identity_path).value_or(identity) == identity;
  };
  if (is_ours()) return address;

  CUBINET_ASSIGN_OR_RETURN(const Fd lock, LockInTime(JoinPath(directory_, "start.lock")));
  if (is_ours()) return address;
  if (chmod(directory_.c_str(), 0700) != 0) return SystemError("protect " + directory_);
  CUBINET_RETURN_IF_ERROR(StopListener(address));
  if (!ReplaceFile(identity_path, identity).ok()) unlink(identity_path.c_str());
  CUBINET_RETURN_IF_ERROR(Start());
  return address;
}

absl::StatusOr<bool> LocalServer::Stop() const {
  const absl::StatusOr<SocketAddress> address = SocketAddress::Open(Address());
  if (!address.ok() || address->ListeningProcess() == 0) return false;
  CUBINET_RETURN_IF_ERROR(StopListener(*address));
  // The server holds this until it has closed its data.
  CUBINET_RETURN_IF_ERROR(LockInTime(JoinPath(directory_, "lock")).status());
  return true;
}

}  // namespace cubinet
