#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/build/batch.h"

namespace cubinet {

// What a build used and made. Format 1 is TOML, sorted so that it merges well:
//   format = 1
//   [toolchains]    NAME = "DIGEST"
//   [kernels."ID"]  toolchain = "NAME", metadata = "DIGEST", and TARGET = "DIGEST" for each target
// A shipped toolchain has its digest for x86-64 there, whichever kind of server built it.
class BuildLock {
 public:
  static absl::StatusOr<BuildLock> Read(const std::string& path);
  std::string Text() const;
  std::set<std::string> Targets() const;

  // For an outcome that has entries, from the server of that catalog.
  void Add(const KernelOutcome& outcome, const Catalog& catalog);

  // Takes for each shipped toolchain the digest that it has on the processor of that server.
  void AdaptTo(const Catalog& catalog);
  // Gives each kernel that names no toolchain the one that it has here. Returns a line for each
  // kernel or target that only one of the two has; with `some_targets`, the manifest may lack
  // targets.
  std::vector<std::string> ApplyTo(Manifest& manifest, bool some_targets) const;
  // A line for each way in which an outcome's code or toolchain is not the one here.
  std::vector<std::string> DriftOf(const KernelOutcome& outcome) const;

 private:
  struct Kernel {
    std::string toolchain;
    std::string metadata;
    std::map<std::string, Digest> artifacts;
  };

  std::map<std::string, Digest> toolchains_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace cubinet
