#include "core/formats/cpp_source.h"

#include <rapidcheck.h>

#include <algorithm>

#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;

std::vector<std::string> HeadersOf(absl::string_view source) {
  std::vector<std::string> names;
  for (const HeaderName& header : ScanIncludes(source).headers) names.push_back(header.name);
  return names;
}

TEST(ScanIncludes, TakesEveryBranchAndProbe) {
  EXPECT_THAT(
      HeadersOf("#if 0\n# include <a>\n#elif __has_include ( \"b\" ) || __has_include(<c>)\n"
                "/* */ #/**/include \\\n \"d\" // \"e\"\n#endif"),
      ElementsAre("a", "b", "c", "d"));
}

TEST(ScanIncludes, IsNotMisledByLiterals) {
  EXPECT_THAT(HeadersOf("auto s = \"/*\"; int n = 1'000; char c = '\"';\n#include <a>\n"
                        "auto r = R\"x(/* )\" )x\";\n#error don't\n#include <b>\n"
                        "// continued \\\n#include <c>\n/*\n#include <d>\n*/"),
              ElementsAre("a", "b"));
}

TEST(ScanIncludes, NoticesMacros) {
  EXPECT_TRUE(ScanIncludes("#include NAME").computed);
  EXPECT_TRUE(ScanIncludes("#if __has_include(NAME)").computed);
  EXPECT_FALSE(ScanIncludes("#if defined(__has_include)\n#include <a>").computed);
}

TEST(IncludePrefix, EndsAtTheLastIncludeOutsideAnyIf) {
  EXPECT_EQ(IncludePrefix("// x\n#include <a>\n#define B\nint i;\n#include <c>"),
            " \n#include <a>\n");
  EXPECT_EQ(IncludePrefix("#if A\n#include <a>\n#endif\n#if B\n#include <b>\nint i;\n#endif"),
            "#if A\n#include <a>\n#endif\n");
  EXPECT_EQ(IncludePrefix("#include __FILE__\n#include <a>"), "");
}

TEST(StripComments, KeepsEveryLine) {
  EXPECT_TRUE(rc::check([] {
    const std::string source =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("/*\\\n\"'R(a#"))) +
        "*/\n\n";
    RC_ASSERT(std::ranges::count(StripComments(source), '\n') <= std::ranges::count(source, '\n'));
    const std::string plain =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("/*\\\na"))) + " */ \n";
    RC_ASSERT(std::ranges::count(StripComments(plain), '\n') == std::ranges::count(plain, '\n'));
  }));
}

}  // namespace
}  // namespace cubinet
