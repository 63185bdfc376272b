#pragma once

// The one list of stages. A stage is one tool, which takes code from one format to the next. The
// plan of a compile, the outputs and options that an input allows, and a part of each key all
// follow from this table. It is outside compiler/ because clients compute keys too.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/base/enum_set.h"
#include "cubinet/request.h"

namespace cubinet {

enum class Stage : uint8_t {
  kNvrtc,
  kPreprocess,
  kCicc,
  kMlir,
  kLlvm,
  kPtxas,
  kJitLink,
  kFatbin,
  kDisassemble,
  kTileiras,
  kStockNvrtc,
};

using StageSet = EnumSet<Stage>;

struct StageRow {
  Stage stage;
  // In keys, messages and statistics.
  absl::string_view name;
  // Part of the key. Raise it whenever our own code changes what the stage gives for the same job;
  // tests/e2e/test_golden.py fails until then.
  uint32_t revision;
  Format input;
  Format output;
  // What it gives in place of `output` if the request ends there.
  Format early_output = Format::kUnspecified;
  // Otherwise it runs in NVIDIA's worker.
  bool in_llvm_worker = false;
  bool needs_host_compiler = false;
  // All tools exit with 1 or 255 when they refuse their input. Some count on up to this.
  int last_refusal_status = 1;
  // For a tool that needs nothing but `PROGRAM ARGUMENTS... INPUT`: its path in a CUDA folder, and
  // the option that names its output. Without that option it writes to stdout. Any other tool has a
  // function of its own in its worker.
  const char* program = nullptr;
  const char* output_option = nullptr;
};

// In the order of Stage. The first three are the two front ends of CUDA C++: NVRTC, and nvcc's with
// its two tools. compiler/cuda/front_end.h chooses between them.
inline constexpr auto kStageTable = std::to_array<StageRow>({
    {.stage = Stage::kNvrtc,
     .name = "nvrtc",
     .revision = 5,
     .input = Format::kCuda,
     .output = Format::kPtx,
     .early_output = Format::kLtoIr},
    {.stage = Stage::kPreprocess,
     .name = "cc1plus",
     .revision = 2,
     .input = Format::kCuda,
     .output = Format::kPtx,
     .early_output = Format::kLtoIr,
     .needs_host_compiler = true},
    {.stage = Stage::kCicc,
     .name = "cicc",
     .revision = 3,
     .input = Format::kCuda,
     .output = Format::kPtx,
     .early_output = Format::kLtoIr,
     .needs_host_compiler = true,
     .last_refusal_status = 2},
    {.stage = Stage::kMlir,
     .name = "mlir",
     .revision = 5,
     .input = Format::kMlir,
     .output = Format::kLlvm,
     .early_output = Format::kMlir,
     .in_llvm_worker = true},
    {.stage = Stage::kLlvm,
     .name = "llvm",
     .revision = 2,
     .input = Format::kLlvm,
     .output = Format::kPtx,
     .early_output = Format::kLlvm,
     .in_llvm_worker = true},
    {.stage = Stage::kPtxas,
     .name = "ptxas",
     .revision = 2,
     .input = Format::kPtx,
     .output = Format::kCubin},
    {.stage = Stage::kJitLink,
     .name = "nvjitlink",
     .revision = 2,
     .input = Format::kLtoIr,
     .output = Format::kCubin},
    {.stage = Stage::kFatbin,
     .name = "nvfatbin",
     .revision = 1,
     .input = Format::kCubin,
     .output = Format::kFatbin},
    {.stage = Stage::kDisassemble,
     .name = "nvdisasm",
     .revision = 1,
     .input = Format::kCubin,
     .output = Format::kSass,
     .program = "bin/nvdisasm"},
    {.stage = Stage::kTileiras,
     .name = "tileiras",
     .revision = 1,
     .input = Format::kTileIr,
     .output = Format::kCubin,
     .last_refusal_status = 5},
    {.stage = Stage::kStockNvrtc,
     .name = "stock_nvrtc",
     .revision = 1,
     .input = Format::kNvrtcCall,
     .output = Format::kNvrtcResult},
});

// The same as a stage's revision, for what joins the stages: their arguments, diagnostics and
// kernel metadata.
inline constexpr uint32_t kPipelineRevision = 5;

constexpr const StageRow& RowOf(Stage stage) { return kStageTable[static_cast<size_t>(stage)]; }
constexpr absl::string_view StageName(Stage stage) { return RowOf(stage).name; }

struct Step {
  // For CUDA C++, kNvrtc stands for either front end.
  Stage stage;
  Format output;

  friend bool operator==(const Step&, const Step&) = default;
};

// The steps that take `input` to `goal`, in order. Empty if there is no way, or none is needed.
std::vector<Step> PlanOf(Format input, Format goal);

// The formats that a request for this input may emit.
std::vector<Format> OutputsOf(Format input);
// Those that can be compiled, and those that can be made.
std::vector<Format> InputFormats();
std::vector<Format> OutputFormats();

// Where the plan of a request starts. A link starts where LTO-IR does, whatever its inputs are.
inline Format InputOf(const Request& request) {
  return request.link ? Format::kLtoIr : request.sources[0].format;
}

// All stages that may run for some request with this input.
StageSet StagesFor(Format input);
// All stages that may run for a normalized request.
StageSet StagesFor(const Request& request);

// By the stages' names, with the pipeline's under "pipeline".
using Revisions = std::map<std::string, uint32_t, std::less<>>;
// Those of this program.
const Revisions& OwnRevisions();
// "pipeline=5 ptxas=2": what a key says of `stages`.
std::string RevisionsText(const Revisions& revisions, StageSet stages);
// The same of all stages of this program.
std::string AllStageRevisions();

}  // namespace cubinet
