#include <rapidcheck.h>

#include <set>

#include "core/request/normalize.h"
#include "core/request/option_table.h"
#include "core/request/request_key.h"
#include "cubinet/v1/types.pb.h"
#include "proto/convert.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

Request Plain() {
  return {.sources = {File::FromContent("k.cu", "code")},
          .headers = {File::FromContent("a.h", "1"), File::FromContent("b.h", "2")},
          .targets = Unwrap(TargetList::Parse("80,90"))};
}

Digest KeyOf(const Request& request, const CompilerIdentity& compiler = {}) {
  return RequestKey(Unwrap(Normalize(request)), compiler);
}

// Gives a valid value other than the default.
void Change(absl::string_view /*field*/, bool& value) { value = true; }
void Change(absl::string_view field, std::string& value) {
  value = field == "frontend" ? "nvcc" : "aarch64-linux-gnu";
}
void Change(absl::string_view field, std::optional<bool>& value) {
  value = field == "flush_to_zero";
}
void Change(absl::string_view field, uint32_t& value) { value = field == "optimization" ? 0 : 20; }
void Change(absl::string_view /*field*/, std::vector<uint32_t>& value) { value = {177}; }
void Change(absl::string_view field, std::vector<std::string>& value) {
  value = {field == "ptxas" ? "--warn-on-spills" : field == "nvcc" ? "--extended-lambda" : "A"};
}

TEST(Options, EachChangesTheKeyAndSurvivesTheProtocol) {
  std::set<Digest> keys = {KeyOf(Plain())};
  int count = 0;
  ForEachOption([&](const OptionRow& row, auto member) {
    const absl::string_view field = row.field;
    Request request = Plain();
    if (field == "nvcc" || field == "verbatim") request.options.frontend = "nvcc";
    if (field == "merge_branch_smem" || field == "bare_pointers")
      request = {.sources = {File::FromContent("k.mlir", "")}, .targets = request.targets};
    keys.insert(KeyOf(request));
    Change(field, request.options.*member);
    EXPECT_TRUE(keys.insert(KeyOf(request)).second) << field;
    EXPECT_EQ(Unwrap(FromProto(ToProto(request))).options, request.options) << field;
    ++count;
  });
  EXPECT_EQ(count, v1::Options::descriptor()->field_count());
}

TEST(Key, CoversEveryOtherField) {
  const std::vector<void (*)(Request&)> changes = {
      [](Request& r) { r.sources[0] = File::FromContent("k.cu", "other"); },
      [](Request& r) { r.sources[0].path = "other.cu"; },
      [](Request& r) { r.headers[0].path = "c.h"; },
      [](Request& r) { std::swap(r.headers[0].digest, r.headers[1].digest); },
      [](Request& r) { r.include_dirs = {"x", "y"}; },
      [](Request& r) { r.include_dirs = {"y", "x"}; },
      [](Request& r) { r.names = {"k<1>"}; },
      [](Request& r) { r.targets.ptx = r.targets.cubins; },
      [](Request& r) { r.targets = Unwrap(TargetList::Parse("80,90a")); },
  };
  std::set<Digest> keys = {KeyOf(Plain()), KeyOf(Plain(), {.toolchain = Digest::Of("")}),
                           KeyOf(Plain(), {.stage_revisions = "2"})};
  for (const auto change : changes) {
    Request request = Plain();
    change(request);
    keys.insert(KeyOf(request));
  }
  EXPECT_EQ(keys.size(), changes.size() + 3);
}

TEST(Key, HoldsLlvmOnlyWhereItRuns) {
  const CompilerIdentity other{.llvm = Digest::Of("")};
  EXPECT_EQ(KeyOf(Plain(), other), KeyOf(Plain()));
  const Request mlir{.sources = {File::FromContent("k.mlir", "")}, .targets = Plain().targets};
  EXPECT_NE(KeyOf(mlir, other), KeyOf(mlir));
}

TEST(Key, IgnoresOrderAndSpelling) {
  Request request = Plain();
  std::swap(request.headers[0], request.headers[1]);
  request.headers[0].path = "./x/../b.h";
  request.emit = Format::kFatbin;
  request.options = {.flush_to_zero = false, .ptxas = {"-v,-regUsageLevel=5"}};
  EXPECT_EQ(KeyOf(request), KeyOf(Plain()));
}

TEST(Key, DiffersWheneverTheDefinesDo) {
  EXPECT_TRUE(rc::check([] {
    const auto tail = rc::gen::container<std::string>(2, rc::gen::element('A', ' ', ':'));
    const auto macros =
        rc::gen::resize(3, rc::gen::container<std::vector<std::string>>(rc::gen::map(
                               tail, [](const std::string& text) { return "A" + text; })));
    Request first = Plain();
    Request second = Plain();
    first.options.defines = *macros;
    second.options.defines = *macros;
    RC_ASSERT((KeyOf(first) == KeyOf(second)) == (first.options == second.options));
  }));
}

TEST(Reproducer, HoldsAnyBytes) {
  EXPECT_TRUE(rc::check([](const std::string& content) {
    Request request = Plain();
    request.headers[0] = File::FromContent("é.h", content);
    RC_ASSERT(KeyOf(Unwrap(ReadReproducer(WriteReproducer(request, {}, content)))) ==
              KeyOf(request));
  }));
  EXPECT_THAT(ErrorOf(ReadReproducer("format_version: 2 novel: 1")), testing::HasSubstr("newer"));
}

}  // namespace
}  // namespace cubinet
