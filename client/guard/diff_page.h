#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "client/guard/comparison.h"

namespace cubinet {

struct DiffReport {
  std::string old_name;
  std::string new_name;
  // Ranked, without those whose code is the same.
  std::vector<KernelDiff> diffs;
  size_t identical = 0;
  // The old and new instructions of the first few diffs.
  std::vector<std::array<std::vector<std::string>, 2>> listings;
  // What could not be examined in full, and why.
  std::vector<std::string> warnings;

  // "2 regressed, 1 changed, 5 unchanged".
  std::string Summary() const;
};

// One HTML page that needs no other file.
std::string DiffPage(const DiffReport& report);

// The files of client/guard/page/, by their names.
std::map<std::string, std::string> DiffPageFiles();

}  // namespace cubinet
