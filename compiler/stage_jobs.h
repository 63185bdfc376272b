#pragma once

// Turns a normalized request's typed options into each tool's arguments. No text from a user
// becomes an argument in any other place but nvcc_jobs.h.

#include <string>
#include <vector>

#include "compiler/job.h"

namespace cubinet {

// Without a seed a front end names private symbols after its process id. Objects that are linked
// together need different seeds, but a seed should not change with a comment in the source.
uint32_t Seed(const Request& request, const File& source);

// `source` has its content.
Job NvrtcJob(const Request& request, const File& source, const Target& target);

// Stops at the LLVM dialect if the request emits MLIR, otherwise at LLVM IR.
Job MlirJob(const Request& request, const File& source, const Target& target, int ptx_version);

// Stops at LLVM IR if the request emits that, otherwise at PTX.
Job LlvmJob(const Request& request, const File& source, const File& libdevice, const Target& target,
            int ptx_version);

Job PtxasJob(const Options& options, std::string ptx, const Target& target);
Job JitLinkJob(const Options& options, std::vector<File> inputs, const Target& target);
Job DisassembleJob(const Options& options, std::string cubin);

// Each entry's path is its target's Name() or PtxName().
Job FatbinJob(const Options& options, std::vector<File> entries);

// The flags of the options that are set, and belong to a stage that the request does not reach.
std::vector<absl::string_view> OptionsWithoutEffect(const Request& request);

}  // namespace cubinet
