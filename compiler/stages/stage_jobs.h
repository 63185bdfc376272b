#pragma once

// Turns a normalized request's typed options into each tool's arguments. No text from a user
// becomes an argument in any other place but the front ends in cuda/.

#include <string>
#include <vector>

#include "compiler/job/job.h"

namespace cubinet {

// Stops at the LLVM dialect if the request emits MLIR, otherwise at LLVM IR.
Job MlirJob(const Request& request, const File& source, const Target& target, int ptx_version);

// Stops at LLVM IR if the request emits that, otherwise at PTX.
Job LlvmJob(const Request& request, const File& source, const File& libdevice, const Target& target,
            int ptx_version);

Job PtxasJob(const Options& options, std::string ptx, const Target& target);
// ptxas only reads it, as for a virtual architecture.
Job CheckPtxJob(const Options& options, std::string ptx, const Target& target);
Job JitLinkJob(const Options& options, std::vector<File> inputs, const Target& target);
Job DisassembleJob(const Options& options, std::string cubin);

// Each entry's path is its target's Name() or PtxName().
Job FatbinJob(const Options& options, std::vector<File> entries);

// The flags of the options that are set, and belong to a stage that the request does not reach.
std::vector<absl::string_view> OptionsWithoutEffect(const Request& request);

}  // namespace cubinet
