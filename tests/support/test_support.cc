#include "tests/support/test_support.h"

#include <cstdlib>

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"

namespace cubinet {

std::string CasePath(const std::string& name) {
  const char* elsewhere = std::getenv("CUBINET_TEST_CASES");
  return JoinPath(elsewhere != nullptr ? elsewhere : CUBINET_CASES, name);
}

ScratchFolder::ScratchFolder() : root_(testing::TempDir() + "cubinet-test-XXXXXX") {
  EXPECT_NE(mkdtemp(root_.data()), nullptr);
}

ScratchFolder::~ScratchFolder() { RemoveTree(root_); }

std::string ScratchFolder::Write(const std::string& name, const std::string& content) const {
  EXPECT_TRUE(CreateDirectories(ParentOf(Path(name))).ok());
  EXPECT_TRUE(ReplaceFile(Path(name), content).ok());
  return Path(name);
}

}  // namespace cubinet
