#include "compiler/runners/demand.h"

#include <array>
#include <bit>

#include "absl/strings/str_cat.h"

namespace cubinet {
namespace {

constexpr size_t kMaxKinds = 100000;

}  // namespace

Demand Demand::Of(const Job& job) {
  const File& input = job.inputs[0];
  const std::string stage(StageName(job.stage));
  const std::string wide = absl::StrCat(stage, " ", std::bit_width(job.headers.size()), " ",
                                        std::bit_width(input.content ? input.content->size() : 0));
  // Variants of one source, its other versions, and sources of about its size with about as many
  // headers.
  return {stage, {stage + input.digest.Hex(), absl::StrCat(wide, " ", input.path), wide}};
}

std::optional<uint64_t> Estimates::Of(const Demand& demand) const {
  for (const std::string& kind : demand.kinds) {
    if (const auto known = by_kind_.find(kind); known != by_kind_.end()) return known->second;
  }
  return std::nullopt;
}

void Estimates::Learn(const Demand& demand, uint64_t taken) {
  if (by_kind_.size() > kMaxKinds) by_kind_.clear();
  for (const std::string& kind : demand.kinds) {
    // It rises at once and falls slowly: too high only delays a job, and too low wastes one.
    uint64_t& estimate = by_kind_[kind];
    estimate = std::max(taken, (3 * estimate + taken) / 4);
  }
}

}  // namespace cubinet
