#include "client/sources/source_tree.h"

#include <unistd.h>

#include "client/sources/source_cache.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

class Collect : public testing::Test {
 protected:
  absl::StatusOr<SourceTree> Run(const std::string& source, std::vector<std::string> include_dirs) {
    for (std::string& folder : include_dirs) folder = folder_.Path(folder);
    return SourceTree::Collect(
        {.sources = {folder_.Path(source)}, .targets = "80", .include_dirs = include_dirs}, cache_);
  }

  static std::vector<std::string> Paths(const SourceTree& tree) {
    std::vector<std::string> paths = {tree.request().sources[0].path};
    for (const File& header : tree.request().headers) paths.push_back(header.path);
    return paths;
  }

  ScratchFolder folder_;
  SourceCache cache_;
};

TEST_F(Collect, NamesSayNothingOfWhereTheTreeLies) {
  folder_.Write("project/k.cu", "#include <own.h>\n#include <lib.h>\n#include <missing.h>");
  folder_.Write("project/include/own.h", "#include \"own.h\"");
  folder_.Write("project/include/unused.h", "");
  folder_.Write("library/include/lib.h", "");
  const SourceTree tree =
      Unwrap(Run("project/k.cu", {"library/include", "none", "project/include/"}));
  EXPECT_THAT(Paths(tree), UnorderedElementsAre("k.cu", "include/own.h", "@1/lib.h"));
  EXPECT_THAT(tree.request().include_dirs, ElementsAre("@1", "include"));
}

TEST_F(Collect, AServerGetsOnlyWhatASourceCouldInclude) {
  for (const char* name : {"credentials", "deep/own.h", "deep/.hidden.h", "deep/table.dat",
                           "inc/stdio.h", "inc/token", "inc/cuda/std/tuple"})
    folder_.Write(name, "");
  const auto sends = [&](const std::string& source, const std::string& asked) {
    return Unwrap(Run(source, {"inc"})).AddIfPresent({asked}).ok();
  };
  folder_.Write("plain.cu", "");
  folder_.Write("computed.cu", "#include TEXT(deep/table.dat)");
  for (const char* source : {"plain.cu", "computed.cu"}) {
    for (const char* name : {"credentials", "deep/.hidden.h", "inc/token"})
      EXPECT_FALSE(sends(source, name)) << name;
    for (const char* name : {"inc/stdio.h", "inc/cuda/std/tuple"})
      EXPECT_TRUE(sends(source, name)) << name;
  }
  for (const char* name : {"deep/own.h", "deep/table.dat"}) {
    EXPECT_FALSE(sends("plain.cu", name)) << name;
    EXPECT_TRUE(sends("computed.cu", name)) << name;
  }
}

TEST_F(Collect, ReachesAsHighAsAnIncludeClimbs) {
  folder_.Write("a/b/k.cu", "#include \"../b/x.h\"");
  folder_.Write("a/b/x.h", "");
  EXPECT_THAT(Paths(Unwrap(Run("a/b/k.cu", {}))), ElementsAre("b/k.cu", "b/x.h"));
}

TEST_F(Collect, FollowsAClimbThatAMacroHolds) {
  folder_.Write("src/k.cu", "#define CONFIG \"../config.txt\"\n#include CONFIG");
  folder_.Write("config.txt", "");
  EXPECT_THAT(Paths(Unwrap(Run("src/k.cu", {}))), ElementsAre("src/k.cu", "config.txt"));
}

TEST_F(Collect, RefusesTwoFilesUnderOneName) {
  folder_.Write("src/k.cu", "#include \"x.h\"\n#include \"link/y.h\"");
  folder_.Write("src/x.h", "one");
  folder_.Write("other/x.h", "two");
  folder_.Write("other/real/y.h", "#include \"../x.h\"");
  ASSERT_EQ(symlink("../other/real", folder_.Path("src/link").c_str()), 0);
  EXPECT_THAT(ErrorOf(Run("src/k.cu", {})), testing::HasSubstr("different files"));
}

TEST_F(Collect, AServerCannotAskForFilesOutside) {
  folder_.Write("src/k.cu", "");
  const std::string secret = folder_.Write("secret", "");
  SourceTree tree = Unwrap(Run("src/k.cu", {}));
  for (const std::string& name :
       {secret, {"../secret"}, {"a/../../secret"}, {"@0/../secret"}, {}}) {
    EXPECT_EQ(tree.AddIfPresent({name}).ok(), !tree.LacksAny({name})) << name;
  }
  EXPECT_THAT(Paths(tree), ElementsAre("k.cu"));
}

TEST_F(Collect, RefusesAFileThatALinkWouldPutInAnotherOnesWay) {
  folder_.Write("src/k.cu", "#include \"link/y.h\"\n#include \"x.h\"");
  folder_.Write("wanted/x.h", "one");
  folder_.Write("other/x.h", "two");
  folder_.Write("other/real/y.h", "#include \"../x.h\"");
  ASSERT_EQ(symlink("../other/real", folder_.Path("src/link").c_str()), 0);
  EXPECT_THAT(ErrorOf(Run("src/k.cu", {"wanted"})), testing::HasSubstr("would be taken for"));
}

}  // namespace
}  // namespace cubinet
