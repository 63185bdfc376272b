#pragma once

// What the launcher and the server agree on about plans, beyond plan.proto.

#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "core/types/release.h"
#include "cubinet/digest.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// How the paths of temporaries start: as nvcc's do, but with no process id.
inline constexpr absl::string_view kTemporaryFolder = "/tmp/";
inline constexpr absl::string_view kTemporaryPrefix = "tmpxft_00000000_00000000-";

// cudafe++ writes the first for cicc, and cicc the second for the host's compiler.
inline bool IsModuleId(const std::string& path) { return path.ends_with(".module_id"); }
inline bool IsStubs(const std::string& path) { return path.ends_with(".cudafe1.stub.c"); }

// A step asks for these like variables, so that its result depends only on those that it used.
// The seed stands for the process id, which makes private symbols differ between files.
inline constexpr const char* kSeedVariable = "CUBINET_SEED";
// Local time, in seconds since 1970. While a plan has it, the times of its files are local too.
inline constexpr const char* kClockVariable = "CUBINET_CLOCK";
// That of the user's locale, by which GCC chooses its quotation marks.
inline constexpr const char* kCodesetVariable = "CUBINET_CODESET";

struct ToolRow {
  absl::string_view name;
  // Starts the names of its counters.
  absl::string_view stage;
  // GCC's or binutils', not NVIDIA's.
  bool is_host = false;
  // It reads preprocessed C++, and can be paused after the headers.
  bool is_front_end = false;
  // A first guess of the memory that it takes for each byte of its inputs.
  uint32_t memory_factor = 0;
};

inline constexpr auto kToolTable = std::to_array<ToolRow>({
    {.name = "cc1plus", .stage = "cc1plus", .is_host = true, .memory_factor = 128},
    {.name = "cc1", .stage = "cc1", .is_host = true},
    {.name = "as", .stage = "as", .is_host = true, .memory_factor = 4},
    {.name = "cudafe++", .stage = "cudafe", .is_front_end = true, .memory_factor = 192},
    {.name = "cicc", .stage = "cicc", .is_front_end = true, .memory_factor = 256},
    {.name = "ptxas", .stage = "ptxas", .memory_factor = 64},
    {.name = "fatbinary", .stage = "fatbinary", .memory_factor = 4},
});

// Null for a program that no step may run.
const ToolRow* FindToolRow(absl::string_view name);

// For a step of a plan that is known to be well formed.
inline const v1::Plan::Tool& ToolOf(const v1::Plan& plan, const v1::Plan::Step& step) {
  return plan.tools(static_cast<int>(step.tool()));
}
inline const ToolRow& ToolRowOf(const v1::Plan& plan, const v1::Plan::Step& step) {
  return *FindToolRow(ToolOf(plan, step).name());
}

// A shared server runs a tool while this text is pinned, with the tool's files, under that name.
std::string ToolDescription(const v1::Plan::Tool& tool);
ReleaseName ToolRelease(const v1::Plan::Tool& tool);

// All zeros, which no content has, unless `bytes` has a digest's size.
Digest DigestFromBytes(absl::string_view bytes);

inline constexpr int kMaxPlaceholders = 32;

// The path that stands for a folder whose place must not matter.
std::string Placeholder(int number);
// A bit for each placeholder in the text, also where a prefix map has replaced its start.
uint32_t PlaceholdersIn(absl::string_view text);

}  // namespace cubinet
