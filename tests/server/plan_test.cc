#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <unistd.h>

#include "absl/strings/str_join.h"
#include "client/launcher/local_files.h"
#include "core/base/files.h"
#include "core/base/replace_file.h"
#include "plan/terms.h"
#include "server/plans/check_plan.h"
#include "server/plans/preprocessed_text.h"
#include "server/plans/step_files.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

std::string DigestBytes(absl::string_view content) {
  return std::string(Digest::Of(content).bytes());
}

v1::Plan SamplePlan() {
  v1::Plan plan;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"(folder: "/src" tools { name: "cc1plus" } nodes { path: "/src" }
         nodes { path: "/src/k.h" kind: KIND_FILE }
         steps { arguments: "-E" outputs { path: "/tmp/k.ii" } })",
      &plan));
  plan.mutable_tools(0)->add_files(DigestBytes("loader"));
  plan.mutable_tools(0)->add_files(DigestBytes("program"));
  plan.mutable_nodes(1)->set_digest(DigestBytes("header"));
  return plan;
}

TEST(FileTree, FollowsPathsAsTheKernelDoes) {
  const ScratchFolder folder;
  const std::string root = *RealPath(folder.Path(""));
  ASSERT_TRUE(CreateDirectories(root + "/a/b").ok());
  ASSERT_TRUE(ReplaceOwnFile(root + "/a/f", "").ok());
  const std::map<std::string, std::string> links = {
      {"/l", "a/b"}, {"/a/l", "../l/.."}, {"/a/b/l", root + "/a/f"}, {"/f", "f"}, {"/b", "gone"}};
  for (const auto& [name, target] : links)
    ASSERT_EQ(symlink(target.c_str(), (root + name).c_str()), 0);
  EXPECT_TRUE(rc::check([&] {
    const auto part = rc::gen::element<std::string>("a", "a", "b", "f", "l", "l", ".", "..", "");
    const auto parts = *rc::gen::container<std::vector<std::string>>(*rc::gen::inRange(1, 6), part);
    const std::string path = "./" + absl::StrJoin(parts, "/");
    LocalFiles files(root);
    const FileNode* node = files.Follow(path);
    RC_ASSERT((node != nullptr ? node->path() : "") == RealPath(root + "/" + path).value_or(""));
  }));
}

TEST(PreprocessedText, OnlyLineNumbersLeaveTheDigest) {
  const auto digest = [](absl::string_view text) {
    return PreprocessedText::Read(text).code_digest;
  };
  EXPECT_EQ(digest("# 1 \"a\"\nx\ny\n"), digest("# 7 \"a\"\nx\n\n  \n# 40 \"a\"\ny\n"));
  EXPECT_NE(digest("# 1 \"a\"\nx\ny\n"), digest("# 1 \"a\"\nx\n# 2 \"a\" 3\ny\n"));
  EXPECT_NE(digest("R\"(\n)\"\n"), digest("R\"(\n\n)\"\n"));
  EXPECT_NE(digest("R\"x(\n)\"\n# 1 \"a\"\n)x\"\n"), digest("R\"x(\n)\"\n# 2 \"a\"\n)x\"\n"));
  EXPECT_EQ(digest("R\"(a)\"\nx\n"), digest("R\"(a)\"\n\nx\n"));
  EXPECT_EQ(digest("int n = __builtin_LINE();"), std::nullopt);
}

TEST(CheckPlan, RefusesWhatARunWouldTripOver) {
  ASSERT_TRUE(CheckPlan(SamplePlan()).ok());
  const std::vector<std::function<void(v1::Plan&)>> faults = {
      [](v1::Plan& plan) { plan.clear_steps(); },
      [](v1::Plan& plan) { plan.set_folder("src"); },
      [](v1::Plan& plan) { plan.mutable_tools(0)->set_name("sh"); },
      [](v1::Plan& plan) { plan.mutable_tools(0)->add_files("short"); },
      [](v1::Plan& plan) { plan.mutable_steps(0)->set_tool(1); },
      [](v1::Plan& plan) { plan.mutable_steps(0)->add_inputs(); },
      [](v1::Plan& plan) { plan.mutable_steps(0)->add_outputs(); },
      [](v1::Plan& plan) { plan.mutable_nodes(1)->clear_digest(); },
      [](v1::Plan& plan) { (*plan.mutable_variables())[kCodesetVariable] = "anything"; }};
  for (const auto& add_fault : faults) {
    v1::Plan plan = SamplePlan();
    add_fault(plan);
    EXPECT_TRUE(absl::IsInvalidArgument(CheckPlan(plan))) << plan.DebugString();
  }
}

TEST(StepStore, AResultServesOnlyPlansThatAnswerAlike) {
  const ScratchFolder folder;
  const std::unique_ptr<Cache> cache = *Cache::Open({.data_dir = folder.Path("data")});
  cache->PutContent(Digest::Of("header"), "header");
  StepStore store(*cache);
  {
    const v1::Plan plan = SamplePlan();
    PlanTree tree(plan);
    const ReadyStep ready{plan, tree, plan.steps(0)};
    SealedFiles headers(*cache, 1000);
    StepFiles files(ready, *cache, headers);
    EXPECT_TRUE(files.Answer(StepCall::kOpenToRead, "k.h")->file.valid());
    EXPECT_FALSE(files.Answer(StepCall::kOpenToRead, "/etc/passwd")->file.valid());
    EXPECT_NE(files.Answer(StepCall::kVariable, "PATH")->answer.error, 0);
    store.Put(ready, {.trace = files.Trace(/*with_locale=*/true)});
  }
  const auto hits = [&](const std::function<void(v1::Plan&)>& change) {
    v1::Plan plan = SamplePlan();
    change(plan);
    PlanTree tree(plan);
    return store.Find({plan, tree, plan.steps(0)}, /*exact_lines=*/true).has_value();
  };
  const auto add_file = [](v1::Plan& plan, const char* path) {
    const FileNode file = plan.nodes(1);
    *plan.add_nodes() = file;
    plan.mutable_nodes()->rbegin()->set_path(path);
    plan.add_nodes()->set_path("/etc");
  };
  EXPECT_TRUE(hits([&](v1::Plan& plan) { add_file(plan, "/src/unread.h"); }));
  EXPECT_FALSE(hits([&](v1::Plan& plan) { add_file(plan, "/etc/passwd"); }));
  EXPECT_FALSE(
      hits([](v1::Plan& plan) { plan.mutable_nodes(1)->set_digest(DigestBytes("other")); }));
  EXPECT_FALSE(hits([](v1::Plan& plan) { (*plan.mutable_variables())["PATH"] = ""; }));
  EXPECT_FALSE(
      hits([](v1::Plan& plan) { plan.mutable_tools(0)->set_files(1, DigestBytes("other")); }));
  EXPECT_FALSE(hits([](v1::Plan& plan) { plan.mutable_steps(0)->add_arguments("-DX"); }));
}

template <typename Message>
void ExpectStoredFormReadsAsItsText() {
  const std::string path = CasePath("../stored/plans-1/" + Message::descriptor()->name());
  Message stored;
  ASSERT_TRUE(stored.ParseFromString(*ReadFile(path + ".bin"))) << path;
  EXPECT_EQ(stored.ShortDebugString() + "\n", *ReadFile(path + ".txt"));
}

TEST(StoredPlans, OfVersionOneKeepTheirMeaning) {
  ExpectStoredFormReadsAsItsText<stored::StepTrace>();
  ExpectStoredFormReadsAsItsText<stored::StepRecord>();
  ExpectStoredFormReadsAsItsText<stored::PlanHistory>();
  ExpectStoredFormReadsAsItsText<stored::PlannedCommand>();
  ExpectStoredFormReadsAsItsText<stored::PlanResult>();
}

// Pushed tools are pinned under these names, and a server must go on finding them.
TEST(Terms, AToolKeepsItsName) {
  EXPECT_EQ(ToolRelease(SamplePlan().tools(0)).Text(),
            "toolchains/cc1plus-3e7beb71b4391bffe4e9354866329a07");
}

}  // namespace
}  // namespace cubinet
