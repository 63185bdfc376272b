#pragma once

// The commands that nvcc would run for a normalized request. tests/e2e/test_nvcc.py compares their
// results with nvcc's own.

#include "compiler/job.h"

namespace cubinet {

// `source` has its content, and `release` is CUDA's, as "13.0.88".
Job PreprocessJob(const Request& request, const File& source, const Target& target,
                  const std::string& release);
Job CiccJob(const Request& request, const File& source, std::string preprocessed,
            const Target& target);

// The symbol of each of the request's names, from the variables in which PreprocessJob put their
// addresses. Takes those out of `ptx`, unless debug info refers to them.
std::vector<std::string> TakeNamedSymbols(const Request& request, const File& source,
                                          std::string& ptx);

}  // namespace cubinet
