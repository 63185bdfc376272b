#include "core/formats/idle_comments.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

namespace cubinet {
namespace {

bool HidesTheEdit(absl::string_view text) {
  return WithoutIdleComments(absl::StrReplaceAll(text, {{"@", "one"}})) ==
         WithoutIdleComments(absl::StrReplaceAll(text, {{"@", "other"}}));
}

TEST(WithoutIdleComments, HidesOrdinaryComments) {
  for (const char* text : {"// @\nint a;", "int a = 1'000;\n/* it's\n \"@ */\n",
                           "f('\"', \"/*\");  // @", "#include <a>  // @\n"})
    EXPECT_TRUE(HidesTheEdit(text)) << text;
  EXPECT_EQ(WithoutIdleComments("a;  // b\n  /* c */\nd;"), "a;\n\nd;");
}

TEST(WithoutIdleComments, KeepsAllThatMayMatter) {
  for (const char* text :
       {"\"// @\"", "\"\\\"// @\"", "\"a\\\n// @\"", "R\"(\n// @\n)\"", "R\\\n\"(\"\n// @\n)\"",
        "'\"', \"// @\"", "u8'\"', \"// @\"", "#include <a//@>", "#include \\\n <a//@>",
        "/* @ */ column", "/* *\\\n/ @ /* */", "// /*\n@ // */", "/* // */ @", "/* /* @ */",
        "/* \xe9 @ */", "#if 0\nit's /*\n#endif\n@ */"})
    EXPECT_FALSE(HidesTheEdit(text)) << text;
  EXPECT_NE(WithoutIdleComments("/*\n*/\na"), WithoutIdleComments("/*\n\n*/\na"));
  EXPECT_NE(WithoutIdleComments("// a \\\nb"), WithoutIdleComments("// a\nb"));
  EXPECT_NE(WithoutIdleComments("a\\// b\nc"), WithoutIdleComments("a\\\nc"));
}

}  // namespace
}  // namespace cubinet
