#pragma once

// The LLVM worker's two stages. The Prepare functions run once, before any fork.

#include "absl/status/statusor.h"
#include "compiler/job/job.h"

namespace mlir {
class MLIRContext;
}

namespace cubinet {

mlir::MLIRContext& PrepareMlir();
// MLIR to the LLVM dialect or to LLVM IR. MLIR's own NVVM serializer is not used: it reads the
// environment, and takes libraries and ptxas options from the input.
absl::StatusOr<JobResult> RunMlir(mlir::MLIRContext& context, const Job& job);

void PrepareLlvm();
// LLVM IR to PTX. The job's second input is libdevice.
absl::StatusOr<JobResult> RunLlvm(const Job& job);

}  // namespace cubinet
