#pragma once

// What a command is asked to look at: a source, a manifest, or code that is already compiled.

#include <string>

#include "client/build/batch.h"
#include "client/bundle/kernel_file.h"
#include "client/cli/task_options.h"
#include "client/inventory/inventory.h"

namespace cubinet {

// By its name. PTX is one only where something says how to compile it.
bool IsSourceOrManifest(const std::string& path, bool compile_ptx);

// A manifest, or one that holds just a source, whose kernels keep their names. `options` are
// resolved. Of them a manifest takes only targets, rules and the host. `toolchain` may be empty.
absl::StatusOr<Manifest> ManifestOf(const std::string& path, const TaskOptions& options,
                                    const std::string& toolchain);

struct Built {
  BatchEnd end;
  // Of the kernels that were good.
  absl::StatusOr<KernelFile> kernel_file;
};
Built BuildInMemory(Session& session, const Manifest& manifest, const BatchSettings& settings);

// From the file or, if that is only an index, from the client cache or the server.
absl::StatusOr<std::string> CodeOf(const KernelFile& kernel_file, const Variant& variant,
                                   Session& session);

// With these a plain file comes with all that the client cache knows of it, and an index with its
// code. `session` must outlive the inventory.
InventorySettings SettingsWith(Session& session);

absl::StatusOr<Inventory> OpenCompiled(const std::string& path, const InventorySettings& settings);

// Those of its readable code, with commas between.
std::string TargetsOf(const Inventory& inventory);
// The error for a compiled file that lacks `wanted`. It names the targets that the file has.
absl::Status NoCodeFor(const std::string& path, const std::string& wanted);

}  // namespace cubinet
