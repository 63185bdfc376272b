#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/fd.h"
#include "core/request/stage_table.h"
#include "core/toolchain/toolchain.h"
#include "cubinet/request.h"

namespace cubinet {

// NVRTC's memory after it has read a source's includes. It holds addresses, so it is valid only in
// forks of the worker in which it was made.
struct PrecompiledHeader {
  Fd file;
  uint64_t size = 0;
  uint64_t worker_generation = 0;
};

// Among the named outputs of cicc: the host's C source that launches each kernel.
inline constexpr const char* kStubsOutput = "stubs";

// What a job's arguments imply, for the code that must know without reading them.
struct JobTraits {
  // The code will say where each line came from.
  bool has_line_info = false;
  // A macro of the arguments uses __FILE__ or __BASE_FILE__.
  bool macros_name_source = false;
  // A front end gives LTO-IR, not PTX.
  bool emits_lto = false;
  // A fatbin's arguments are for the program that nvcc runs, not for the nvFatbin library.
  bool via_fatbinary = false;
  // The tool writes no output, and only says whether it takes the input.
  bool only_checks = false;
  // The request's folders that the preprocessor searches.
  std::vector<std::string> include_dirs;
};

// One run of one tool. With the toolchain, the fields above `traits` decide its result.
struct Job {
  Stage stage = Stage::kNvrtc;
  std::vector<std::string> arguments;
  std::vector<File> inputs;
  std::vector<File> headers;
  // C++ expressions whose symbols NVRTC is to give.
  std::vector<std::string> names;
  // The files that the tool is to write beside its main output.
  std::vector<std::string> named_outputs;

  JobTraits traits;
  // Asks NVRTC for a precompiled header of the input, in place of code.
  bool precompile = false;
  std::shared_ptr<const PrecompiledHeader> precompiled;
};

struct JobResult {
  // False if the tool refused its input.
  bool accepted = false;
  std::string output;
  std::string log;
  // One for each of the job's named outputs; empty where the tool wrote nothing.
  std::map<std::string, std::string> named_outputs;
  // The symbol of each of the job's names.
  std::vector<std::string> symbols;
  // Paths in the request that the tool looked up, with and without finding a file.
  std::vector<std::string> headers_read;
  std::vector<std::string> headers_absent;

  // False if it came from a cache.
  bool ran = false;
  bool used_precompiled = false;
  std::shared_ptr<const PrecompiledHeader> precompiled;
};

// With kOnly, a job that is not cached gives NotFound. kNever also rules out precompiled headers.
enum class CacheUse : uint8_t { kFirst, kOnly, kNever };

// What the jobs of one request share. The callbacks are called from several threads.
struct JobContext {
  std::shared_ptr<const Toolchain> toolchain;
  // Its companion for the request's host, which nvcc's front end needs; or why there is none.
  absl::StatusOr<std::shared_ptr<const Toolchain>> with_host_compiler =
      absl::FailedPreconditionError("the request needs no host compiler");
  // Of the LLVM worker, where the request needs it.
  Digest llvm;
  // The content of a file that was named by its digest alone.
  std::function<absl::StatusOr<std::string>(const Digest&)> read_input;
  std::function<bool()> cancelled = [] { return false; };
  // Called when a tool really starts.
  std::function<void()> on_start = [] {};
  // Told now and then how much memory of its own a running tool has.
  std::function<void(uint64_t bytes)> on_memory = [](uint64_t) {};
  CacheUse cache_use = CacheUse::kFirst;

  // These decide among jobs that wait. The priority rises when a more urgent caller joins.
  std::function<Priority()> priority = [] { return Priority::kNormal; };
  std::string client;
  uint64_t order = 0;
};

// The toolchain that has all which the request may need. Its digest is in the request's key.
inline const Toolchain& WholeToolchain(const JobContext& context) {
  return *context.with_host_compiler.value_or(context.toolchain);
}

absl::StatusOr<std::shared_ptr<const std::string>> ContentOf(const File& file,
                                                             const JobContext& context);

// Runs jobs, or wraps another runner to cache, queue or speed them up. Thread-safe.
class JobRunner {
 public:
  virtual ~JobRunner() = default;

  // Internal if the tool crashed or passed a limit.
  virtual absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) = 0;
};

}  // namespace cubinet
