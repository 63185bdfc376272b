#pragma once

#include <string>

#include "cubinet/digest.h"
#include "cubinet/request.h"

namespace cubinet {

// What a result depends on besides its request.
struct CompilerIdentity {
  Digest toolchain;
  // Of the LLVM and MLIR libraries. Ignored where they do not run.
  Digest llvm;
  // RevisionsText() of the stages that the request can reach, so that a change to any other stage
  // leaves its key alone.
  std::string stage_revisions;
};

// The key of a normalized request. Client and server compute the same one.
Digest RequestKey(const Request& request, const CompilerIdentity& compiler);

}  // namespace cubinet
