// What lets the host's compile go without the fatbin, and hit after an edit of a kernel.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/plans/host_text.h"
#include "server/plans/late_fatbin.h"

namespace cubinet {
namespace {

std::string FatbinText(const std::string& lines, int words) {
  return "asm(\n" + lines + "\".text\\n\");\nextern const unsigned long long fatbinData[" +
         std::to_string(words) + "];\n";
}

TEST(EmbeddedFatbin, HasOneFrameForAllData) {
  const auto small = EmbeddedFatbin::Read(FatbinText("\".quad 0x0807060504030201\\n\"\n", 1));
  const auto large =
      EmbeddedFatbin::Read(FatbinText("\".quad 0x1,0x2\\n\"\n\".quad 0x3, 0x4\\n\"\n", 4));
  ASSERT_TRUE(small && large);
  EXPECT_EQ(small->data, "\1\2\3\4\5\6\7\10");
  EXPECT_EQ(large->data.size(), 32);
  EXPECT_EQ(small->frame, large->frame);
  EXPECT_THAT(small->frame, testing::HasSubstr(kFatbinDataPath));
}

TEST(EmbeddedFatbin, RefusesAnUnknownForm) {
  for (const char* lines : {"\".byte 1\\n\"\n", "\".quad 17\\n\"\n", "\".quad 0x1+label\\n\"\n",
                            "\".quad 0x1\\n\"\n\".long 2\\n\"\n\".quad 0x3\\n\"\n"})
    EXPECT_FALSE(EmbeddedFatbin::Read(FatbinText(lines, 1))) << lines;
}

TEST(HostText, LeavesOutOnlyWhatTheCompilerSkips) {
  const auto digest = [](const std::string& device, const std::string& host) {
    return DigestOfHostCode("# 1 \"k.cu\"\n#if 0\n" + device + "\n#endif\n# 9\n" + host + "\n");
  };
  EXPECT_EQ(digest("a;", "int x;"), digest("b;\n#if 1\n# 3\n#endif\nc;", "int x;"));
  EXPECT_NE(digest("a;", "int x;"), digest("a;", "int y;"));
  EXPECT_NE(digest("a;", R"(say("ERROR", why(e));)"), std::nullopt);
  EXPECT_EQ(digest("#else\nint y;", "int x;"), std::nullopt);
  EXPECT_NE(digest("", "R\"(\n#if 0\na\n#endif\n)\";"), digest("", "R\"(\n#if 0\nb\n#endif\n)\";"));
  EXPECT_EQ(digest("a;", "__builtin_LINE();"), digest("b;", "__builtin_LINE();"));
  EXPECT_NE(digest("a;", "__builtin_LINE();"), digest("a;", "# 10\n__builtin_LINE();"));
}

TEST(HostText, RenumbersOnlyTheParametersOfStubs) {
  EXPECT_EQ(DigestOfStubs("f(void **__T4) { g(__T4, 1); }"),
            DigestOfStubs("f(void **__T70) { g(__T70, 1); }"));
  EXPECT_NE(DigestOfStubs("f(__T1, __T2, __T1)"), DigestOfStubs("f(__T1, __T2, __T2)"));
  EXPECT_NE(DigestOfStubs("static int __T1;"), DigestOfStubs("static int __T2;"));
  EXPECT_NE(DigestOfStubs("f(my__T1)"), DigestOfStubs("f(my__T2)"));
}

}  // namespace
}  // namespace cubinet
