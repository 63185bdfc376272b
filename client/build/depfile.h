#pragma once

#include <set>
#include <string>

namespace cubinet {

// All on this machine that decides what a build makes.
struct Dependencies {
  std::set<std::string> files;
  // Where a header was looked for in vain.
  std::set<std::string> absent;
};

// The rules by which make, Ninja or CMake build `target` again once one of those changes. They are
// written for the build tool that runs this process.
std::string DepfileOf(const std::string& target, const Dependencies& dependencies);

}  // namespace cubinet
