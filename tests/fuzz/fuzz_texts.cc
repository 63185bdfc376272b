#include "tests/fuzz/fuzz_texts.h"

#include <algorithm>
#include <cstdlib>

#include "cache/aws/credential_sources.h"
#include "cache/aws/text.h"
#include "client/guard/instructions.h"
#include "client/guard/rule.h"
#include "client/manifest/manifest_tables.h"
#include "client/mirror/mirror.h"
#include "compiler/cuda/nvrtc_dialect.h"
#include "compiler/cuda/nvrtc_ptx.h"
#include "compiler/runners/front_end_input.h"
#include "compiler/runners/split_source.h"
#include "compiler/stages/diagnostics.h"
#include "core/access/grants.h"
#include "core/base/fd.h"
#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/formats/cpp_source.h"
#include "core/formats/idle_comments.h"
#include "core/formats/kernel_name.h"
#include "core/formats/number_type.h"
#include "core/formats/parameter_types.h"
#include "core/formats/ptx_declarations.h"
#include "core/formats/sass.h"
#include "core/request/normalize.h"
#include "core/request/nvrtc_call.h"
#include "core/request/ptxas_options.h"
#include "core/toolchain/lock.h"
#include "core/types/host.h"
#include "core/types/release.h"
#include "plan/included_files.h"
#include "proto/retry_after.h"
#include "proto/stored_request.h"
#include "server/plans/host_text.h"
#include "server/plans/late_fatbin.h"
#include "server/plans/preprocessed_text.h"

namespace cubinet {
namespace {

void PrepareFrontEnds(const std::string& text) {
  const std::string preprocessed = "# 0 \"k.cu\"\n" + text;
  FrontEndInput::Neutral(
      {.step = {.arguments = {"k.ii"}}, .text_path = "k.ii", .text = preprocessed});
  const Job job{.arguments = {"-Dint=1", text}, .inputs = {File::FromContent("k.cu", text)}};
  if (const std::optional<SplitSource> source = SplitSource::Of(job)) {
    JobResult result{.output = source->Rest(source->movable())};
    source->Join(result);
  }
  SplitSource::MacrosTouched({"A"}, {.accepted = true, .output = text});
}

// These have no way to fail.
void Scan(const std::string& text) {
  ScanIncludes(text);
  WithoutIdleComments(text);
  IncludePrefix(text);
  AllowNvrtcDialect(text);
  std::string ptx(text);
  MakeLikeNvccs(ptx);
  for (const auto& [symbol, instructions] : ReadSass(text)) Profile::Of(SassCounts(instructions));
  Profile::Of(PtxCounts({.ptx_instructions = text}));
  std::vector<Diagnostic> diagnostics = ParseToolLog(text, "input");
  BoundDiagnostics(diagnostics);
  ParseSpills(text);
  KernelInfo kernel{.name = KernelNameOf(text), .symbol = text, .params = {{0, 8}, {8, 4}}};
  AddParameterTypes(kernel.symbol, kernel);
  XmlElements(text, "Key");
  IniSection(text, "default");
  ParseCredentials(text, "").IgnoreError();
  Mirror::ParseList(text, {}).IgnoreError();
  IncludedFiles(text);
  PreprocessedText::Read(text);
  DigestOfHostCode(text);
  DigestOfStubs(text);
  EmbeddedFatbin::Read(text);
  WithOnlyKernel(text, "saxpy", /*keep_lines=*/true);
  PrepareFrontEnds(text);
  RetryAfter(absl::ResourceExhaustedError(text));
  // In front of a sound message's end, so that it gets past the first fields.
  for (std::string message : {NvrtcCall().Encode(), NvrtcResult().Encode()}) {
    message.replace(0, text.size(), text);
    NvrtcCall::Decode(message);
    NvrtcResult::Decode(message);
  }
}

std::vector<absl::Status> Parse(const std::string& text) {
  Manifest toml{.path = "k.toml"};
  Manifest json{.path = "k.jsonl"};
  const absl::StatusOr<Request> request = ReadReproducer(text);
  return {ReadToml({text, "."}, toml),
          ReadJsonLines({text, "."}, json),
          ParseGrants("access.toml", text).status(),
          ToolchainLock::Parse("cuda.lock", text).status(),
          request.ok() ? Normalize(*request).status() : request.status(),
          Rule::Parse(text).status(),
          TargetList::Parse(text).status(),
          ReleaseName::Parse(text).status(),
          ParseHost(text).status(),
          NormalizePtxasOptions({text}).status(),
          NumberType::Parse(text).status(),
          NumberType{'f', 2}.Encode(text).status(),
          NumberType{'i', 8}.Encode(text).status()};
}

}  // namespace

bool TextReadersAnswerSanely(const std::string& text) {
  const std::string valid = ToValidUtf8(text);
  const std::string path = NormalizePath(text);
  if (ToValidUtf8(valid) != valid || NormalizePath(path) != path) return false;
  const absl::StatusOr<std::string> clean = CleanText("text", text);
  Scan(text);
  return std::ranges::all_of(Parse(clean.value_or("")), [](const absl::Status& status) {
    return status.ok() || absl::IsInvalidArgument(status);
  });
}

}  // namespace cubinet

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (!cubinet::TextReadersAnswerSanely({data, size})) std::abort();
  return 0;
}
