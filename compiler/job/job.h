#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/fd.h"
#include "core/toolchain/toolchain.h"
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
  kDisassemble
};

// "nvrtc", "cc1plus", "cicc", "mlir", "llvm", "ptxas", "nvjitlink", "nvfatbin", "nvdisasm".
absl::string_view StageName(Stage stage);

// Part of every key. Raise a stage's revision whenever our own code changes what it gives for the
// same job; tests/e2e/test_golden.py fails until then.
int StageRevision(Stage stage);
std::string AllStageRevisions();

inline bool RunsInLlvmWorker(Stage stage) { return stage == Stage::kMlir || stage == Stage::kLlvm; }

inline bool NeedsHostCompiler(Stage stage) {
  return stage == Stage::kPreprocess || stage == Stage::kCicc;
}

// NVRTC's memory after it has read a source's includes. It holds addresses, so it is valid only in
// forks of the worker in which it was made.
struct PrecompiledHeader {
  Fd file;
  uint64_t size = 0;
  uint64_t worker_generation = 0;
};

// One run of one tool. With the toolchain, the fields above `only_checks` decide its result.
struct Job {
  Stage stage = Stage::kNvrtc;
  std::vector<std::string> arguments;
  std::vector<File> inputs;
  std::vector<File> headers;
  std::vector<std::string> names;

  // The tool writes no output, and only says whether it takes the input.
  bool only_checks = false;
  // Asks NVRTC for a precompiled header of the input, in place of code.
  bool precompile = false;
  std::shared_ptr<const PrecompiledHeader> precompiled;
};

// Whether an NVRTC job's code will say where each line came from.
bool HasLineInfo(const Job& job);

struct JobResult {
  // False if the tool refused its input.
  bool accepted = false;
  std::string output;
  std::string log;
  // NVRTC's: the symbol of each of the job's names. cicc's: the C++ symbol of each kernel.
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
