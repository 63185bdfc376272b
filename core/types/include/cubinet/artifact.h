#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"
#include "cubinet/format.h"
#include "cubinet/target.h"

#pragma GCC visibility push(default)
namespace cubinet {

struct Diagnostic {
  // The values are those of the protocol.
  enum class Severity : uint8_t { kNote = 1, kWarning, kError };
  // What went wrong, where a program may want to act on it. With kNeedsNvcc, the toolchain has no
  // nvcc or no host compiler.
  enum class Cause : uint8_t { kOther, kMissingHeader, kNeedsNvcc };

  Severity severity = Severity::kError;
  // Empty, or 0, where the compiler gave none.
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
  std::string message;
  // Further lines: the source, the instantiation stack.
  std::string context;
  Cause cause = Cause::kOther;

  absl::string_view SeverityName() const;
  // "file:line:column: severity: message", then the context. No newline at the end.
  std::string ToString() const;

  friend bool operator==(const Diagnostic&, const Diagnostic&) = default;
};

// All that one run of a tool printed.
struct ToolLog {
  // "ptxas", "cicc", ...
  std::string stage;
  std::string text;
  // Whether the tool refused its input.
  bool refused = false;
};

struct Parameter {
  // The values are those of the protocol. kBytes is a struct, or a type that is not known.
  enum class Kind : uint8_t { kBytes, kInteger, kFloat, kPointer };

  uint32_t offset = 0;
  uint32_t size = 0;
  // 0 if it is not known.
  uint32_t alignment = 0;
  Kind kind = Kind::kBytes;
  // Its C++ type as a demangler writes it, e.g. "float const*". Empty if it is not known.
  std::string type;

  // "bytes", "integer", "float" or "pointer".
  absl::string_view KindName() const;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

// One kernel, as compiled for one target.
struct KernelInfo {
  // The request's name expression, or else the demangled symbol without its parameters.
  std::string name;
  std::string symbol;
  Target target;
  std::vector<Parameter> params;

  // False for PTX: registers, spills and memory sizes are decided when it is assembled.
  bool assembled = false;
  uint32_t registers = 0;
  // Bytes of spill stores. Unset where the tool that made the code does not report them.
  std::optional<uint32_t> spill_bytes;
  uint32_t stack_bytes = 0;
  uint32_t static_shared_bytes = 0;
  // What a launch must provide, as the request states it or MLIR shows it; otherwise 0.
  uint32_t dynamic_shared_bytes = 0;

  // Launch bounds: the most threads in a block; 0 for no bound.
  uint32_t max_threads = 0;
  std::optional<std::array<uint32_t, 3>> required_block;
  std::optional<std::array<uint32_t, 3>> required_cluster;
  // Whether it has griddepcontrol.wait, as a programmatic dependent launch needs.
  bool waits_for_predecessor = false;
  // How often each instruction stands in its PTX: "add.s32=4 ret=1". Empty if there was no PTX.
  std::string ptx_instructions;
  // Whether a launch's grid counts clusters and not blocks, as with __block_size__.
  bool grid_counts_clusters = false;

  friend bool operator==(const KernelInfo&, const KernelInfo&) = default;
};

struct ToolchainId {
  std::string name;
  Digest digest;
  // CUDA's, e.g. "13.0.88".
  std::string version;

  friend bool operator==(const ToolchainId&, const ToolchainId&) = default;
};

// Compiled code and what is known about it.
struct Artifact {
  Format format = Format::kUnspecified;
  std::string content;
  Digest digest;
  TargetList targets;
  std::vector<KernelInfo> kernels;
  ToolchainId toolchain;
  std::vector<Diagnostic> warnings;
  // Of CUDA C++: the front end that compiled it, "nvrtc" or "nvcc", and why that one.
  std::string frontend;
  std::string frontend_reason;

  friend bool operator==(const Artifact&, const Artifact&) = default;
};

// How a request ended.
struct Result {
  // InvalidArgument means that the input was rejected; any other error is a fault of the service or
  // of a compiler.
  absl::StatusOr<Artifact> artifact;
  // The request's digest.
  Digest key;
  // Whether this call started no compiler.
  bool hit = false;
  // Of a rejection or a fault. Warnings of a success are in the artifact.
  std::vector<Diagnostic> diagnostics;
  // Set if a compiler crashed or passed a limit: "nvrtc", "ptxas", ...
  std::string failed_stage;
  // Paths at which the compiler looked for a header and the request had none.
  std::vector<std::string> absent_headers;
  // With Options::verbatim: those of the tools that printed anything, target by target.
  std::vector<ToolLog> tool_logs;
};

}  // namespace cubinet
#pragma GCC visibility pop
