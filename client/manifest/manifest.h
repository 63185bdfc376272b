#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/bundle/entry.h"
#include "client/guard/rule.h"
#include "cubinet/client.h"

namespace cubinet {

inline constexpr size_t kMaxManifestKernels = 1'000'000;

struct RecordedFiles;

// One point of a [[kernel]]'s matrix.
struct ManifestKernel {
  std::string id;
  // "FILE:LINE", for messages.
  std::string place;
  // As the manifest writes it.
  std::string source;
  // Which of the source's kernels; empty for all.
  std::string name;
  // Without its targets.
  Task task;
  TargetList targets;
  Tags tags;
  std::vector<Rule> rules;
  // In a record, these take the place of the task's files.
  std::shared_ptr<const RecordedFiles> recorded;

  // `target` is one of targets.Names().
  Task TaskFor(const std::string& target) const;
};

// What the command line says in place of the manifest; empty where it says nothing.
struct ManifestOverrides {
  std::string targets;
  std::string toolchain;
  std::string host;
};

// docs/reference/bundles.md gives the format.
struct Manifest {
  // The one that gives the entry `id`, or null.
  const ManifestKernel* Find(absl::string_view id) const;

  // Refuses one that has no target, or an id that is taken.
  absl::Status Add(ManifestKernel kernel, const ManifestOverrides& overrides);

  std::string path;
  std::vector<ManifestKernel> kernels;
  // Into `kernels`.
  std::map<std::string, size_t, std::less<>> by_id;
};

// Whether ReadManifest is the one for this path, by its extension or because it is a folder.
bool IsManifestPath(const std::string& path);

// TOML, JSON Lines ("-" for stdin) or a record's folder. An error starts with the file and line.
absl::StatusOr<Manifest> ReadManifest(std::string path, const ManifestOverrides& overrides = {});

}  // namespace cubinet
