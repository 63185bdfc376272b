#pragma once

// NVIDIA's tools, one function each. All run inside a job's process; see Worker::run.

#include "absl/status/statusor.h"
#include "compiler/workers/fork_server.h"
#include "compiler/workers/nvidia/library.h"

namespace cubinet {

// Called once, before any fork.
absl::StatusOr<Library> LoadNvrtc(const Toolchain& toolchain);

// CUDA C++ to PTX, or to LTO-IR.
absl::StatusOr<JobResult> RunNvrtc(const Library& nvrtc, const Toolchain& toolchain, const Job& job,
                                   int output);

// An NvrtcCall to an NvrtcResult.
absl::StatusOr<JobResult> RunStockNvrtc(const Library& nvrtc, const Job& job);

absl::StatusOr<JobResult> RunJitLink(const Toolchain& toolchain, const Job& job);

// Each input's path is its target's name.
absl::StatusOr<JobResult> RunFatbin(const Toolchain& toolchain, const Job& job, int output);

// These replace the process, and return only if they cannot.
absl::Status BecomePtxas(const Toolchain& toolchain, const Job& job, int output);
// The two halves of nvcc's device compile. nvcc itself starts processes, which a job cannot.
absl::Status BecomePreprocessor(const Toolchain& toolchain, const Job& job,
                                const JobFiles& written);
// The step's files are an encoded job, and one for its report. The text goes to stdout.
absl::Status BecomePausingPreprocessor(const Toolchain& toolchain, const StepJob& step);
absl::Status BecomeCicc(const Toolchain& toolchain, const StepJob& step);
// It ends by becoming ptxas in turn.
absl::Status BecomeTileiras(const Toolchain& toolchain, const Job& job, int output);
// For a stage whose row names its program.
absl::Status BecomePlainProgram(const Toolchain& toolchain, const Job& job, int output);
absl::Status BecomeFatbinary(const Toolchain& toolchain, const Job& job, int output);

// The same for a program that a client has brought.
absl::Status BecomeStep(const StepJob& step);

}  // namespace cubinet
