#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "client/manifest/manifest.h"
#include "client/session/session.h"

namespace cubinet {

struct BatchSettings {
  // Requests in flight.
  uint32_t jobs = std::max(16U, 2 * std::thread::hardware_concurrency());
  LookupDepth depth = LookupDepth::kCompiler;
  bool check_rules = true;
  bool keep_going = false;
  // Without it no reproducer is written.
  std::string reproducer_prefix;
};

struct TargetOutcome {
  std::string target;
  Result result;
  // Of the compile, or else of the rules. In a batch that stops short of the compiler, a miss is
  // NotFound and is no failure.
  absl::Status status;
  double seconds = 0;
};

struct KernelOutcome {
  const ManifestKernel* kernel;
  std::vector<TargetOutcome> jobs;
  // With their code. Empty unless it is good for all its targets.
  std::vector<Entry> entries;
};

struct BatchEnd {
  // It has been printed. A fault of the service takes the place of a rejected input.
  absl::Status gravest_failure;
  // Whether every kernel was tried.
  bool complete = true;
};

// Compiles a manifest's kernels with bounded memory, prints progress, warnings and failures, and
// gives each outcome to `take` in the manifest's order. An error of `take` ends the batch.
BatchEnd RunBatch(Session& session, const Manifest& manifest, const BatchSettings& settings,
                  const std::function<absl::Status(KernelOutcome&)>& take);

}  // namespace cubinet
