#include "compiler/sandbox/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "compiler/sandbox/fork_gate.h"
#include "compiler/workers/wire.h"
#include "core/base/files.h"
#include "core/base/subprocess.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

class Sandbox : public testing::TestWithParam<SandboxMode> {
 protected:
  // Whether `action` succeeds in a confined child.
  template <typename Action>
  bool Can(Action action) {
    const pid_t child = fork();
    if (child == 0) {
      if (!Confine(GetParam(), {folder_.Path("tools")}).ok()) _exit(2);
      _exit(action() ? 0 : 1);
    }
    const int status = WaitForExit(child);
    EXPECT_LT(status, 2);
    return status == 0;
  }

  // Without a sandbox every action succeeds, which shows that each one can.
  bool Unconfined() const { return GetParam() == SandboxMode::kUnconfined; }

  ScratchFolder folder_;
  std::string tool_ = folder_.Write("tools/tool", "visible");
  std::string secret_ = folder_.Write("secret", "hidden");
};

TEST_P(Sandbox, ReadsOnlyWhatIsVisible) {
  EXPECT_TRUE(Can([&] { return ReadFile(tool_).value_or("") == "visible"; }));
  EXPECT_EQ(Can([&] { return ReadFile(secret_).ok(); }), Unconfined());
  EXPECT_EQ(Can([&] { return !FileStamp(secret_).empty(); }), Unconfined());
  EXPECT_EQ(Can([&] { return open(secret_.c_str(), O_PATH) >= 0; }), Unconfined());
  EXPECT_EQ(Can([&] { return !ListDirectory(folder_.Path("")).empty(); }), Unconfined());
}

TEST_P(Sandbox, WritesNothing) {
  EXPECT_EQ(Can([&] { return open(tool_.c_str(), O_WRONLY) >= 0; }), Unconfined());
  EXPECT_EQ(Can([&] { return open(tool_.c_str(), O_RDONLY | O_TRUNC) >= 0; }), Unconfined());
  EXPECT_EQ(Can([&] { return creat((tool_ + ".new").c_str(), 0600) >= 0; }), Unconfined());
  EXPECT_EQ(Can([&] { return chmod(tool_.c_str(), 0) == 0; }), Unconfined());
  EXPECT_EQ(Can([&] { return unlink(tool_.c_str()) == 0; }), Unconfined());
}

TEST_P(Sandbox, HasNoNetworkAndNoOtherProcess) {
  const pid_t parent = getpid();
  EXPECT_EQ(Can([] { return socket(AF_INET, SOCK_STREAM, 0) >= 0; }), Unconfined());
  EXPECT_EQ(Can([] { return socket(AF_UNIX, SOCK_STREAM, 0) >= 0; }), Unconfined());
  EXPECT_EQ(Can([&] { return kill(parent, 0) == 0; }), Unconfined());
  EXPECT_EQ(Can([] { return fork() >= 0; }), Unconfined());
}

TEST_P(Sandbox, BehindAGateForksOnlyAsOftenAsItIsAllowed) {
  auto sockets = *CreateSocketPair();
  const int theirs = sockets.second.get();
  const pid_t child = fork();
  if (child == 0) {
    SendMessage(theirs, "gate", {InstallForkGate().get()}).IgnoreError();
    if (!Confine(GetParam(), {}, Forks::kGated).ok()) _exit(9);
    int forks = 0;
    for (int tries = 0; tries < 3; ++tries) {
      const int64_t pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
      // Its fork tries too.
      if (pid == 0) _exit(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) < 0 ? 0 : 1);
      forks += pid > 0 ? 1 : 0;
    }
    _exit(forks);
  }
  sockets.second.Reset();
  {
    ForkGate gate(std::move(ReceiveMessage(sockets.first.get())->files.at(0)));
    for (int i = 0; i < 2; ++i)
      EXPECT_TRUE(gate.AllowOne(child, [] { return true; }, std::chrono::minutes(1)));
  }
  EXPECT_EQ(WaitForExit(child), 2);
  int siblings = 0;
  for (int status = 0; wait(&status) > 0; ++siblings) EXPECT_EQ(status, 0);
  EXPECT_EQ(siblings, 2);
}

INSTANTIATE_TEST_SUITE_P(Modes, Sandbox,
                         testing::Values(SandboxMode::kLandlock, SandboxMode::kNamespaces,
                                         SandboxMode::kUnconfined),
                         [](const auto& info) { return std::string(SandboxModeName(info.param)); });

}  // namespace
}  // namespace cubinet
