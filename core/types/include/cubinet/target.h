#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

#pragma GCC visibility push(default)
namespace cubinet {

// A well-formed GPU architecture, such as sm_90a. Only a toolchain knows whether it has one.
class Target {
 public:
  enum class Suffix : uint8_t { kNone, kFamily, kExact };

  // sm_80.
  Target() = default;

  // Takes "sm_90a", "SM90A", "90a", "9.0a" and "compute_90a".
  static absl::StatusOr<Target> Parse(absl::string_view text);

  // 103 for sm_103a.
  int number() const { return number_; }
  Suffix suffix() const { return suffix_; }
  std::string Name() const;     // "sm_90a"
  std::string PtxName() const;  // "compute_90a"

  friend auto operator<=>(const Target&, const Target&) = default;

 private:
  int number_ = 80;
  Suffix suffix_ = Suffix::kNone;
};

// What an artifact holds: machine code for some targets, and PTX for some.
struct TargetList {
  std::set<Target> cubins;
  std::set<Target> ptx;

  // Takes lists as TORCH_CUDA_ARCH_LIST has them ("8.0;9.0a+PTX", "Ampere Hopper"), with commas,
  // semicolons or spaces. "compute_90" is PTX alone.
  static absl::StatusOr<TargetList> Parse(absl::string_view text);

  std::set<Target> All() const;
  // Name() of each cubin, then PtxName() of each PTX target.
  std::vector<std::string> Names() const;

  friend bool operator==(const TargetList&, const TargetList&) = default;
};

}  // namespace cubinet
#pragma GCC visibility pop
