#pragma once

// Gives one kernel of a manifest or a record to a session.

#include <string>

#include "client/manifest/manifest.h"
#include "client/session/session.h"

namespace cubinet {

// `target` is one of the kernel's. `reproducer` is as in a Task.
Result CompileKernel(Session& session, const ManifestKernel& kernel, const std::string& target,
                     LookupDepth depth, const std::string& reproducer = "");

absl::StatusOr<Digest> SourceDigestOf(Session& session, const ManifestKernel& kernel);

}  // namespace cubinet
