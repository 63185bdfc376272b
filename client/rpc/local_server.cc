#include "client/rpc/local_server.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <thread>

#include "absl/strings/match.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "base/ticker.h"
#include "proto/key_builder.h"

namespace cubinet {
namespace {

constexpr std::chrono::seconds kPatience{20};
constexpr std::chrono::milliseconds kPause{20};
// Whoever has started a server has this long to make its calls before it is replaced.
constexpr std::chrono::seconds kLeastTurn{1};

// Whether `done` came true in time. Past kPatience, the wait goes on only while it is `worthwhile`.
bool Await(
    const std::function<bool()>& done, std::chrono::seconds timeout = kPatience,
    const std::function<bool()>& worthwhile = [] { return true; }) {
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kPatience && (waited > timeout || !worthwhile())) return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

// Callers try again after this.
absl::Status FolderDeleted() { return absl::UnavailableError("its folder was deleted"); }

absl::Status StillHeld(const std::string& path) {
  return absl::FailedPreconditionError(
      absl::StrCat("another process still holds ", path,
                   ", as the server of another installation does until its compiles have ended; "
                   "wait for it, or use another CUBINET_CACHE_DIR"));
}

// Very long for a missing file, and for one from the future.
std::chrono::nanoseconds AgeOf(const std::string& path) {
  struct stat info{};
  const bool found = stat(path.c_str(), &info) == 0;
  const std::chrono::nanoseconds age = std::chrono::system_clock::now().time_since_epoch() -
                                       std::chrono::seconds(info.st_mtim.tv_sec) -
                                       std::chrono::nanoseconds(info.st_mtim.tv_nsec);
  return found && age.count() >= 0 ? age : std::chrono::hours(24);
}

absl::Status StopListener(const SocketAddress& address, int signal) {
  const int pid = address.ListeningProcess();
  if (pid == 0) return absl::OkStatus();
  if (pid > 0 && kill(pid, signal) == 0 && Await([&] { return address.ListeningProcess() == 0; })) {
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

std::string LocalServer::DataLockPath() const { return JoinPath(directory_, "lock"); }

std::string LocalServer::IdentityPath() const { return JoinPath(directory_, "identity"); }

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
  const absl::Status status = RunAndCapture(command).status();
  if (status.ok()) return absl::OkStatus();
  // The data was free a moment ago, so another try will join or replace that server.
  const bool lost_race = absl::StrContains(status.message(), "another cubinetd is using");
  return {lost_race ? absl::StatusCode::kUnavailable : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("cannot start the per-user server: ", status.message())};
}

bool LocalServer::IsDataInUse() const {
  return absl::IsAlreadyExists(LockFile(DataLockPath(), /*wait=*/false).status());
}

absl::StatusOr<SocketAddress> LocalServer::Connect(std::chrono::seconds timeout) const {
  if (const absl::Status created = CreateDirectories(directory_); !created.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(created.message(),
                     "; point CUBINET_CACHE_DIR at a writable folder, or set CUBINET_SERVER"));
  }
  CUBINET_ASSIGN_OR_RETURN(SocketAddress address, SocketAddress::Open(Address()));
  const std::string identity = Identity().Hex();
  const std::string identity_path = IdentityPath();
  const auto listens = [&] {
    // An address holds its folder open, and that may have been deleted and made anew.
    if (auto fresh = SocketAddress::Open(Address()); fresh.ok()) address = *std::move(fresh);
    return address.ListeningProcess() != 0;
  };
  const auto is_ours = [&] {
    // Without the file, which a full disk can cause, there is nothing to hold against the server.
    return listens() && ReadFile(identity_path).value_or(identity) == identity;
  };
  if (is_ours()) return address;

  // The lock's holder may have been suspended. One that is only waiting keeps touching the file.
  const std::string lock_path = JoinPath(directory_, "start.lock");
  absl::StatusOr<Fd> lock;
  bool joined = false;
  const auto is_settled = [&] {
    lock = LockFile(lock_path, /*wait=*/false);
    joined = is_ours();
    return joined || !absl::IsAlreadyExists(lock.status());
  };
  if (!Await(is_settled, timeout, [&] { return AgeOf(lock_path) < kPatience / 2; }))
    return StillHeld(lock_path);
  if (joined) return address;
  if (!lock.ok()) return IsDirectory(directory_) ? lock.status() : FolderDeleted();
  const Ticker sign_of_life(std::chrono::seconds(1), [&] { futimens(lock->get(), nullptr); });
  if (chmod(directory_.c_str(), 0700) != 0) return SystemError("protect " + directory_);

  // A server whose starter was killed can begin to listen at any point of this.
  do {
    if (is_ours()) return address;
    if (listens()) std::this_thread::sleep_for(kLeastTurn - AgeOf(identity_path));
    CUBINET_RETURN_IF_ERROR(StopListener(address, SIGUSR1));
    if (!Await([&] { return listens() || !IsDataInUse(); }, timeout))
      return StillHeld(DataLockPath());
  } while (listens());
  if (!ReplaceFile(identity_path, identity).ok()) unlink(identity_path.c_str());
  if (const absl::Status started = Start(); !started.ok()) {
    struct stat held{};
    return fstat(lock->get(), &held) == 0 && held.st_nlink == 0 ? FolderDeleted() : started;
  }
  utimensat(AT_FDCWD, identity_path.c_str(), nullptr, 0);
  return address;
}

absl::StatusOr<bool> LocalServer::Stop() const {
  const absl::StatusOr<SocketAddress> address = SocketAddress::Open(Address());
  if (!address.ok() || (address->ListeningProcess() == 0 && !IsDataInUse())) return false;
  CUBINET_RETURN_IF_ERROR(StopListener(*address, SIGTERM));
  if (!Await([&] { return !IsDataInUse(); })) return StillHeld(DataLockPath());
  return true;
}

}  // namespace cubinet
