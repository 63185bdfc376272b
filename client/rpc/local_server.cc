#include "client/rpc/local_server.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <thread>

#include "absl/strings/match.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"
#include "core/base/ticker.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr std::chrono::seconds kPatience{20};
constexpr std::chrono::milliseconds kPause{20};
constexpr std::chrono::seconds kSilence{3};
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

// The same, for a wait that can last as long as a compile, and would pass for a hang.
bool AwaitTurn(const std::function<bool()>& done, std::chrono::seconds timeout) {
  const auto due = std::chrono::steady_clock::now() + kSilence;
  bool told = false;
  return Await(
      [&] {
        if (std::chrono::steady_clock::now() > due && !std::exchange(told, true)) {
          WriteAll(STDERR_FILENO,
                   "cubinet: waiting for the earlier per-user server to end its compiles\n")
              .IgnoreError();
        }
        return done();
      },
      timeout);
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

std::string LocalServer::IdentityPath() const { return JoinPath(directory_, "identity"); }

std::string LocalServer::AdoptedDirectory() const { return JoinPath(directory_, "adopted"); }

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
  command.arguments.insert(command.arguments.end(), {"--toolchain-dir", AdoptedDirectory()});
  if (const std::string config = UserServerConfigPath(); IsFile(config)) {
    command.arguments.insert(command.arguments.end(), {"--config", config});
  }
  absl::Status status = RunAndCapture(command).status();
  // A client that only looks whether the data is in use holds its lock for a moment.
  if (!status.ok() && !IsDataInUse()) status = RunAndCapture(command).status();
  if (status.ok()) return absl::OkStatus();
  // The data was free a moment ago, so another try will join or replace that server.
  const bool lost_race = IsDataInUse();
  return {lost_race ? absl::StatusCode::kUnavailable : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("cannot start the per-user server: ", status.message())};
}

bool LocalServer::IsDataInUse() const {
  return absl::IsAlreadyExists(LockFile(DataLockPath(directory_), /*wait=*/false).status());
}

std::optional<SocketAddress> LocalServer::Listener() const {
  absl::StatusOr<SocketAddress> address = SocketAddress::Open(Address());
  if (!address.ok() || address->ListeningProcess() == 0) return std::nullopt;
  return *std::move(address);
}

std::optional<SocketAddress> LocalServer::ListenerWith(const std::string& identity) const {
  std::optional<SocketAddress> address = Listener();
  // Without the file, which a full disk can cause, there is nothing to hold against the server.
  if (address && ReadFile(IdentityPath()).value_or(identity) != identity) return std::nullopt;
  return address;
}

absl::StatusOr<SocketAddress> LocalServer::TakeOver(const std::string& identity,
                                                    std::chrono::seconds timeout) const {
  if (chmod(directory_.c_str(), 0700) != 0) return SystemError("protect " + directory_);
  // A server whose starter was killed can begin to listen at any point of this.
  do {
    if (auto ours = ListenerWith(identity)) return *std::move(ours);
    if (const auto other = Listener()) {
      std::this_thread::sleep_for(kLeastTurn - AgeOf(IdentityPath()));
      CUBINET_RETURN_IF_ERROR(StopListener(*other, SIGUSR1));
    }
    if (!AwaitTurn([&] { return Listener() || !IsDataInUse(); }, timeout))
      return StillHeld(DataLockPath(directory_));
  } while (Listener());
  if (!ReplaceOwnFile(IdentityPath(), identity).ok()) unlink(IdentityPath().c_str());
  CUBINET_RETURN_IF_ERROR(Start());
  utimensat(AT_FDCWD, IdentityPath().c_str(), nullptr, 0);
  return SocketAddress::Open(Address());
}

absl::StatusOr<SocketAddress> LocalServer::Connect(std::chrono::seconds timeout) const {
  if (const absl::Status created = CreateDirectories(directory_); !created.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(created.message(),
                     "; point CUBINET_CACHE_DIR at a writable folder, or set CUBINET_SERVER"));
  }
  const std::string identity = Identity().Hex();
  std::optional<SocketAddress> joined = ListenerWith(identity);
  if (joined) return *std::move(joined);

  // The lock's holder may have been suspended. One that is only waiting keeps touching the file.
  const std::string lock_path = JoinPath(directory_, "start.lock");
  absl::StatusOr<Fd> lock;
  const auto is_settled = [&] {
    lock = LockFile(lock_path, /*wait=*/false);
    joined = ListenerWith(identity);
    return joined || !absl::IsAlreadyExists(lock.status());
  };
  if (!Await(is_settled, timeout, [&] { return AgeOf(lock_path) < kPatience / 2; }))
    return StillHeld(lock_path);
  if (joined) return *std::move(joined);
  if (!lock.ok()) return IsDirectory(directory_) ? lock.status() : FolderDeleted();

  const Ticker sign_of_life(std::chrono::seconds(1), [&] { futimens(lock->get(), nullptr); });
  absl::StatusOr<SocketAddress> started = TakeOver(identity, timeout);
  if (struct stat held{}; !started.ok() && fstat(lock->get(), &held) == 0 && held.st_nlink == 0)
    return FolderDeleted();
  return started;
}

absl::StatusOr<bool> LocalServer::Stop() const {
  const absl::StatusOr<SocketAddress> address = SocketAddress::Open(Address());
  if (!address.ok() || (address->ListeningProcess() == 0 && !IsDataInUse())) return false;
  CUBINET_RETURN_IF_ERROR(StopListener(*address, SIGTERM));
  if (!Await([&] { return !IsDataInUse(); })) return StillHeld(DataLockPath(directory_));
  return true;
}

}  // namespace cubinet
