// The tables of formats, stages and options, and what is derived from them.

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/request/catalog.h"
#include "core/request/normalize.h"
#include "core/request/option_table.h"
#include "core/request/stage_table.h"
#include "core/types/format_table.h"
#include "cubinet/v1/types.pb.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using enum Format;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Request RequestFor(const std::string& path, Format emit, const Options& options = {}) {
  return Unwrap(Normalize({.sources = {File::FromContent(path, "")},
                           .targets = Unwrap(TargetList::Parse("sm_90")),
                           .emit = emit,
                           .options = options}));
}

std::vector<std::string> NamesOf(StageSet stages) {
  std::vector<std::string> names;
  for (const StageRow& row : kStageTable) {
    if (stages.Has(row.stage)) names.emplace_back(row.name);
  }
  return names;
}

TEST(Formats, EachIsFoundByItsNameAndItsExtensionsAndIsInTheProtocol) {
  for (const Format format : AllFormats()) {
    EXPECT_EQ(Unwrap(ParseFormat(FormatName(format))), format);
    for (const absl::string_view extension : RowOf(format).extensions) {
      if (extension.empty()) continue;
      EXPECT_EQ(FormatOfPath(absl::StrCat("k", extension)), format);
    }
    EXPECT_EQ(v1::Format_Name(static_cast<int>(format)),
              "FORMAT_" + absl::AsciiStrToUpper(FormatName(format)));
  }
  EXPECT_EQ(kFormatTable.size(), v1::Format_ARRAYSIZE);
}

TEST(Formats, MessagesListThem) {
  EXPECT_THAT(ErrorOf(ParseFormat("elf")),
              HasSubstr("cuda, mlir, llvm, ptx, ltoir, cubin, fatbin"));
  EXPECT_EQ(ListOfExtensions({kLlvm, kPtx}), ".ll, .bc, .llir or .ptx");
  EXPECT_EQ(ListOfNames({kPtx}), "ptx");
}

TEST(Stages, APlanLeadsFromTheInputToTheGoal) {
  EXPECT_THAT(PlanOf(kMlir, kSass),
              ElementsAre(Step{Stage::kMlir, kLlvm}, Step{Stage::kLlvm, kPtx},
                          Step{Stage::kPtxas, kCubin}, Step{Stage::kDisassemble, kSass}));
  EXPECT_THAT(PlanOf(kMlir, kLlvm), ElementsAre(Step{Stage::kMlir, kLlvm}));
  EXPECT_THAT(PlanOf(kLlvm, kLlvm), ElementsAre(Step{Stage::kLlvm, kLlvm}));
  EXPECT_THAT(PlanOf(kCuda, kLtoIr), ElementsAre(Step{Stage::kNvrtc, kLtoIr}));
  EXPECT_THAT(PlanOf(kPtx, kPtx), IsEmpty());
  EXPECT_THAT(PlanOf(kCubin, kPtx), IsEmpty());
}

TEST(Stages, DecideWhatAnInputCanGive) {
  EXPECT_THAT(OutputsOf(kCuda), ElementsAre(kPtx, kLtoIr, kCubin, kFatbin, kSass));
  EXPECT_THAT(OutputsOf(kMlir), ElementsAre(kMlir, kLlvm, kPtx, kCubin, kFatbin, kSass));
  EXPECT_THAT(OutputsOf(kPtx), ElementsAre(kPtx, kCubin, kFatbin, kSass));
  EXPECT_THAT(OutputsOf(kLtoIr), ElementsAre(kCubin, kFatbin, kSass));
  EXPECT_THAT(OutputsOf(kFatbin), IsEmpty());
}

TEST(Stages, ARequestReachesOnlySome) {
  EXPECT_THAT(NamesOf(StagesFor(RequestFor("k.ptx", kCubin))), ElementsAre("ptxas"));
  EXPECT_THAT(NamesOf(StagesFor(RequestFor("k.mlir", kLlvm))), ElementsAre("mlir"));
  EXPECT_THAT(NamesOf(StagesFor(RequestFor("k.cu", kPtx))),
              ElementsAre("nvrtc", "cc1plus", "cicc", "ptxas"));
  EXPECT_THAT(NamesOf(StagesFor(RequestFor("k.cu", kFatbin, {.frontend = "nvrtc"}))),
              ElementsAre("nvrtc", "ptxas", "nvfatbin"));
}

TEST(Stages, ARevisionIsInTheKeysOfThoseRequestsAlone) {
  const Request ptx = RequestFor("k.ptx", kCubin);
  const Request mlir = RequestFor("k.mlir", kCubin);
  const Catalog before{.revisions = OwnRevisions()};
  const auto changes = [&](const Request& request, const std::string& raised) {
    Catalog after = before;
    ++after.revisions[raised];
    return after.KeyOf(request, {}) != before.KeyOf(request, {});
  };
  EXPECT_TRUE(changes(mlir, "mlir"));
  EXPECT_FALSE(changes(ptx, "mlir"));
  EXPECT_TRUE(changes(ptx, "ptxas"));
  EXPECT_TRUE(changes(ptx, "pipeline"));
  EXPECT_FALSE(changes(ptx, "a stage of a later release"));
}

TEST(Options, HaveNamesOfTheirOwnAndHelp) {
  std::set<absl::string_view> names;
  for (const OptionRow& row : OptionTable()) {
    EXPECT_EQ(&RowOf(row.member), &row) << row.field;
    EXPECT_TRUE(names.insert(row.flag).second) << row.flag;
    EXPECT_TRUE(row.aliases.empty() || names.insert(row.aliases).second) << row.aliases;
    EXPECT_TRUE(row.group == OptionGroup::kNone || !row.help.empty()) << row.field;
  }
}

TEST(Options, ApplyToTheInputsThatReachTheirStages) {
  const auto inputs_of = [](OptionMember member) {
    std::vector<Format> inputs = {kCuda, kMlir, kLlvm, kPtx, kLtoIr, kCubin};
    std::erase_if(inputs, [&](Format input) { return !RowOf(member).AppliesTo(input); });
    return inputs;
  };
  EXPECT_THAT(inputs_of(&Options::defines), ElementsAre(kCuda));
  EXPECT_THAT(inputs_of(&Options::trace), ElementsAre(kCuda, kMlir));
  EXPECT_THAT(inputs_of(&Options::fast_math), ElementsAre(kCuda, kMlir, kLlvm, kLtoIr));
  EXPECT_THAT(inputs_of(&Options::relocatable), ElementsAre(kCuda, kMlir, kLlvm, kPtx));
  EXPECT_THAT(inputs_of(&Options::debug), ElementsAre(kCuda, kMlir, kLlvm, kPtx, kLtoIr));
  EXPECT_THAT(inputs_of(&Options::compress),
              ElementsAre(kCuda, kMlir, kLlvm, kPtx, kLtoIr, kCubin));
}

TEST(Options, GiveEachToolItsOwnArguments) {
  const Options options{
      .max_registers = 32, .restrict_pointers = true, .suppressed_diagnostics = {177, 550}};
  EXPECT_THAT(
      ToolArgumentsOf(options, Stage::kNvrtc),
      ElementsAre("--maxrregcount=32", "--restrict", "--diag-suppress=177", "--diag-suppress=550"));
  EXPECT_THAT(ToolArgumentsOf({.no_warnings = true}, Stage::kCicc), ElementsAre("-w"));
  EXPECT_THAT(ToolArgumentsOf({}, Stage::kNvrtc), IsEmpty());
}

TEST(Options, AreWrittenAsTextUnlessAtTheirDefaults) {
  EXPECT_THAT(OptionTexts({.standard = 20, .precise_sqrt = false, .defines = {"A=1", "B"}}),
              ElementsAre("standard=20", "precise_sqrt=false", "defines=A=1", "defines=B"));
}

}  // namespace
}  // namespace cubinet
