#pragma once

// Turns a normalized request's typed options into each tool's arguments. No text from a user
// becomes an argument in any other place but the front ends in compiler/cuda/.

#include <string>
#include <vector>

#include "compiler/job/job.h"

namespace cubinet {

// What one step of a plan works on.
struct StepInput {
  const Request& request;
  const Toolchain& toolchain;
  Target target;
  // With its content.
  File code;
};

// The job for a step that takes one file and runs one tool, as all do but a front end and a link.
absl::StatusOr<Job> JobFor(const Step& step, const StepInput& input);

// ptxas only reads it, as for a virtual architecture.
Job CheckPtxJob(const Options& options, std::string ptx, const Target& target);
Job JitLinkJob(const Options& options, std::vector<File> inputs, const Target& target);

// Each entry's path is its target's Name() or PtxName().
Job FatbinJob(const Options& options, std::vector<File> entries);

// The flags of the options that are set, and belong to a stage that the request does not reach.
std::vector<absl::string_view> OptionsWithoutEffect(const Request& request);

}  // namespace cubinet
