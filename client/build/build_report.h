#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "client/build/batch.h"

namespace cubinet {

// What happened to each kernel and target of a build.
class BuildReport {
 public:
  explicit BuildReport(bool dry_run) : dry_run_(dry_run) {}

  void Add(const KernelOutcome& outcome);
  // For what fails a build and is no compile.
  void AddFailure(const std::string& subject, const absl::Status& status);
  void SetOutput(const std::string& path, uint64_t size, const Digest& digest);

  std::string Summary() const;
  nlohmann::ordered_json ToJson() const;
  std::string JUnit(const std::string& suite) const;

 private:
  struct Line {
    std::string id;
    std::string target;
    absl::Status status;
    // Unset if it gave no code.
    std::optional<Digest> digest;
    bool hit = false;
    bool failed = false;
    double seconds = 0;
  };
  struct Output {
    std::string path;
    uint64_t size;
    Digest digest;
  };

  const bool dry_run_;
  std::vector<Line> lines_;
  std::optional<Output> output_;
  size_t kernels_ = 0;
  size_t hits_ = 0;
  size_t misses_ = 0;
  size_t failures_ = 0;
};

}  // namespace cubinet
