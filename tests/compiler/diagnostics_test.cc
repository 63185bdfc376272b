#include "compiler/stages/diagnostics.h"

#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;
using testing::Pair;

std::vector<std::string> Parse(absl::string_view log) {
  std::vector<std::string> lines;
  for (const Diagnostic& found : ParseToolLog(log, "in.ptx")) lines.push_back(found.ToString());
  return lines;
}

TEST(ToolLog, Nvrtc) {
  EXPECT_THAT(
      Parse("./a (1): b.h(3): warning #177-D: unused\n  int i; // error: no\n\n"
            "Remark: The warnings can be suppressed with x\n\n"
            "/cubinet/cuda/include/x.h(1): warning: theirs\n  code\nk.cu(2): note: of theirs\n"
            "k.cu(9): catastrophic error: stop\n"
            "1 error detected in the compilation of \"k.cu\".\nCompilation terminated.\n"),
      ElementsAre("a (1): b.h:3: warning: unused [#177]\n  int i; // error: no",
                  "k.cu:9: error: stop"));
}

TEST(ToolLog, PtxasKeepsAdviceAndDropsFigures) {
  constexpr absl::string_view kLog =
      "ptxas /proc/self/fd/8, line 4; warning : odd\n"
      "ptxas info    : (C7510) Potential Performance Loss\n"
      "ptxas info    : Function properties for k\n"
      "    24 bytes stack frame, 16 bytes spill stores, 8 bytes spill loads\n"
      "ptxas info    : Compile time = 2.080 ms\n";
  EXPECT_THAT(Parse(kLog),
              ElementsAre("in.ptx:4: warning: odd", "note: (C7510) Potential Performance Loss"));
  EXPECT_THAT(ParseSpills(kLog), ElementsAre(Pair("k", 16)));
}

TEST(ToolLog, LlvmAndUnknownLines) {
  EXPECT_THAT(
      Parse("surprise\nk.ll:2:3: error: bad: very\nk.mlir: error: nowhere"),
      ElementsAre("note: surprise", "k.ll:2:3: error: bad: very", "k.mlir: error: nowhere"));
}

}  // namespace
}  // namespace cubinet
