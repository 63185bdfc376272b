#include "client/session/session.h"

#include <filesystem>

#include "client/rpc/local_server.h"
#include "client/session/tasks.h"
#include "core/base/files.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Request PtxRequest(const std::string& body = "ret;") {
  const std::string ptx =
      ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { " + body + " }\n";
  return {.sources = {File::FromContent("k.ptx", ptx)},
          .targets = Unwrap(TargetList::Parse("sm_80"))};
}

// Each test has a client cache and a real per-user server of its own.
class Sessions : public testing::Test {
 protected:
  void TearDown() override { StopServer(); }

  bool StopServer() const { return Unwrap(LocalServer(settings_.cache_dir).Stop()); }
  void EmptyClientCache() const { std::filesystem::remove_all(settings_.cache_dir + "/client"); }

  Task TaskWithHeader(const std::string& header) const {
    folder_.Write("value.h", header);
    const std::string code = "#include \"value.h\"\n__global__ void k(int* out) { *out = VALUE; }";
    return {.sources = {folder_.Write("k.cu", code)}, .targets = "sm_80", .emit = Format::kPtx};
  }

  const ScratchFolder folder_;
  ClientSettings settings_{.cache_dir = folder_.Path("cache")};
};

bool IsMiss(const Result& result) { return absl::IsNotFound(result.artifact.status()); }

TEST_F(Sessions, ARequestGoesNoDeeperThanItMay) {
  Session session(settings_);
  EXPECT_TRUE(IsMiss(session.Compile(PtxRequest(), LookupDepth::kClientCache)));
  EXPECT_FALSE(StopServer());
  EXPECT_TRUE(IsMiss(session.Compile(PtxRequest(), LookupDepth::kServerCache)));

  const Result compiled = session.Compile(PtxRequest());
  EXPECT_FALSE(compiled.hit);
  EXPECT_EQ(Unwrap(session.Compile(PtxRequest(), LookupDepth::kClientCache).artifact),
            Unwrap(compiled.artifact));

  EmptyClientCache();
  EXPECT_TRUE(IsMiss(Session(settings_).Compile(PtxRequest(), LookupDepth::kClientCache)));
  EXPECT_TRUE(Session(settings_).Compile(PtxRequest(), LookupDepth::kServerCache).hit);

  const Result rebuilt = session.Compile(PtxRequest(), LookupDepth::kRebuild);
  EXPECT_FALSE(rebuilt.hit);
  EXPECT_EQ(Unwrap(rebuilt.artifact).digest, compiled.artifact->digest);
}

TEST_F(Sessions, AHitStartsNoServer) {
  Unwrap(Session(settings_).Compile(PtxRequest()).artifact);
  EXPECT_TRUE(StopServer());
  EXPECT_TRUE(Session(settings_).Compile(PtxRequest()).hit);

  settings_.offline = true;
  EXPECT_TRUE(Session(settings_).Compile(PtxRequest()).hit);
  EXPECT_THAT(ErrorOf(Session(settings_).Compile(PtxRequest("exit;")).artifact),
              HasSubstr("is not in the client cache"));
  EXPECT_FALSE(StopServer());
}

TEST_F(Sessions, AToolsWholeLogIsNoDiagnostic) {
  Request request = PtxRequest("nonsense;");
  request.options.verbatim = true;
  const Result result = Session(settings_).Compile(request);
  EXPECT_TRUE(absl::IsInvalidArgument(result.artifact.status()));
  EXPECT_TRUE(result.diagnostics.empty());
  ASSERT_EQ(result.tool_logs.size(), 1);
  EXPECT_EQ(result.tool_logs[0].stage, "ptxas");
  EXPECT_TRUE(result.tool_logs[0].refused);
  EXPECT_THAT(result.tool_logs[0].text, HasSubstr("ptxas input.ptx, line 4"));
}

TEST_F(Sessions, OnlyABuildKeepsWhatItHasRead) {
  Session plain(settings_);
  Session build(settings_, {.is_build = true});
  for (Session* session : {&plain, &build})
    Unwrap(CompileTask(*session, TaskWithHeader("#define VALUE 1111")).artifact);
  const Task edited = TaskWithHeader("#define VALUE 2222");
  EXPECT_THAT(Unwrap(CompileTask(plain, edited).artifact).content, HasSubstr("2222"));
  EXPECT_THAT(Unwrap(CompileTask(build, edited).artifact).content, HasSubstr("1111"));
  EXPECT_FALSE(build.Sources()->CheckUnchanged().ok());
}

TEST_F(Sessions, OnlyABuildKeepsWhatANameHasMeant) {
  const auto catalog_with = [](const char* content) {
    return Catalog{.toolchains = {{.id = {"cuda", Digest::Of(content)}}}, .default_name = "cuda"};
  };
  Request request = PtxRequest();
  request.sources[0].format = Format::kPtx;
  for (const bool is_build : {false, true}) {
    Session session(settings_, {.is_build = is_build});
    ToolchainResolver& toolchains = session.toolchains();
    EXPECT_TRUE(toolchains.Hold(request, Unwrap(toolchains.Resolve(request, catalog_with("old")))));
    EXPECT_EQ(Unwrap(toolchains.Resolve(request, catalog_with("new"))).digest,
              Digest::Of(is_build ? "old" : "new"));
    EXPECT_EQ(toolchains.Hold(request, {"cuda", Digest::Of("new")}), !is_build);
  }
}

TEST_F(Sessions, ATaskGetsLocalPathsAndTypedCauses) {
  Session session(settings_);
  std::set<std::string> read;
  const Task task = TaskWithHeader("#include \"absent.h\"\n");
  const Result result = CompileTask(session, task, {.files_read = &read});
  EXPECT_THAT(read, ElementsAre(folder_.Path("k.cu"), folder_.Path("value.h")));
  ASSERT_FALSE(result.diagnostics.empty());
  EXPECT_EQ(result.diagnostics[0].file, folder_.Path("value.h"));
  EXPECT_EQ(result.diagnostics[0].cause, Diagnostic::Cause::kMissingHeader);
}

TEST_F(Sessions, ARecordHasWhatCompiledAndNotWhatFailed) {
  settings_.record_dir = folder_.Path("record");
  Session session(settings_);
  EXPECT_FALSE(CompileTask(session, TaskWithHeader("#error")).artifact.ok());
  Unwrap(CompileTask(session, TaskWithHeader("#define VALUE 1")).artifact);
  EXPECT_EQ(ListDirectory(settings_.record_dir + "/requests").size(), 1);
}

}  // namespace
}  // namespace cubinet
