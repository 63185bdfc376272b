#include <rapidcheck.h>
#include <unistd.h>

#include "core/base/compression.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/text.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Paths, Normalize) {
  EXPECT_EQ(NormalizePath("a//b/./c/../d/"), "a/b/d");
  EXPECT_EQ(NormalizePath("a/../.."), "..");
  EXPECT_EQ(NormalizePath("/../a"), "/a");
  EXPECT_EQ(NormalizePath(""), ".");
  for (const char* path : {"a/b", "a//b", "a/b/", "./a/b", "a/./b", "a/b/.", "a/b/c/.."})
    EXPECT_EQ(NormalizePath(path), "a/b") << path;
  EXPECT_TRUE(rc::check([] {
    const auto path = *rc::gen::container<std::string>(rc::gen::element('a', '.', '/'));
    RC_ASSERT(NormalizePath(NormalizePath(path)) == NormalizePath(path));
  }));
}

TEST(Paths, BelowGoesByWholeNames) {
  EXPECT_EQ(PathBelow("/a", "/a/b"), "b");
  EXPECT_EQ(PathBelow("/", "/a"), "a");
  EXPECT_EQ(PathBelow("/a", "/ab"), std::nullopt);
}

TEST(Text, IsCleanedWithoutMovingLines) {
  EXPECT_EQ(Unwrap(CleanText("f", "\xef\xbb\xbfone\r\ntwo\rthree\n")), "one\ntwo\nthree\n");
  EXPECT_EQ(Unwrap(CleanText("f", {"\xfe\xff\0a\0\xe9\xd8\x3d\xde\x00", 10})), "aé😀");
  EXPECT_THAT(ErrorOf(CleanText("f", {"a\nb\0c", 5})), HasSubstr("f:2: error"));
}

TEST(Text, DamagedUtf16KeepsItsMeaning) {
  // Half a surrogate pair at the end, a second half alone, and a first half before a letter.
  EXPECT_EQ(Unwrap(CleanText("f", "\xff\xfe\x3d\xd8")), "\xed\xa0\xbd");
  EXPECT_EQ(Unwrap(CleanText("f", "\xff\xfe\x01\xde")), "\xed\xb8\x81");
  EXPECT_EQ(Unwrap(CleanText("f", "\xff\xfe\x3d\xd8\x01\x02")), "😁");
}

TEST(Text, BecomesValidUtf8) {
  EXPECT_EQ(ToValidUtf8("é€😀"), "é€😀");
  EXPECT_EQ(ToValidUtf8("\xe9|\xc0\x80|\xed\xa0\x80|\xf0\x9f"), "?|??|???|??");
}

TEST(Compression, RoundTripsWithinItsLimit) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string frame = Unwrap(Compress(bytes + "x"));
    RC_ASSERT(Unwrap(Decompress(frame, bytes.size() + 1)) == bytes + "x");
    RC_ASSERT(!Decompress(frame, bytes.size()).ok());
    RC_ASSERT(!Decompress(frame.substr(0, frame.size() - 1), 1 << 20).ok());
  }));
}

TEST(Files, ReplacingFollowsLinksAndLeavesNothingBehind) {
  const ScratchFolder folder;
  const std::string real = folder.Write("real", "old");
  ASSERT_EQ(symlink("real", folder.Path("link").c_str()), 0);
  ASSERT_TRUE(ReplaceFile(folder.Path("link"), "new").ok());
  EXPECT_EQ(Unwrap(ReadFile(real)), "new");
  EXPECT_THAT(ListDirectory(folder.Path("")), ElementsAre("link", "real"));
  EXPECT_THAT(ErrorOf(ReadFile("/dev/zero", 10000)), HasSubstr("limit"));
}

TEST(Files, ATreeWithACircleEnds) {
  const ScratchFolder folder;
  folder.Write("a/b/file", "");
  ASSERT_EQ(symlink("..", folder.Path("a/b/up").c_str()), 0);
  EXPECT_THAT(ListTree(folder.Path("a"), 100), testing::Optional(ElementsAre("b/file")));
  EXPECT_EQ(ListTree(folder.Path("a"), 1), std::nullopt);
}

}  // namespace
}  // namespace cubinet
