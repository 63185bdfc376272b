#include "compiler/sandbox/sandbox.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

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

INSTANTIATE_TEST_SUITE_P(Modes, Sandbox,
                         testing::Values(SandboxMode::kLandlock, SandboxMode::kNamespaces,
                                         SandboxMode::kUnconfined),
                         [](const auto& info) { return std::string(SandboxModeName(info.param)); });

}  // namespace
}  // namespace cubinet
