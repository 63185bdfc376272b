#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cubinet/digest.h"
#include "plan/file_tree.h"

namespace cubinet {

// Answers one step's look-ups from a plan. A running step and the key of its result both take
// their answers from here, so the key covers all that the step can have learned.
class Surroundings {
 public:
  struct Answer {
    // Null for a variable, and for what is absent.
    const FileNode* node = nullptr;
    int64_t mtime = 0;
    const std::string* value = nullptr;
  };

  // Both must outlive this.
  Surroundings(const v1::Plan& plan, PlanTree& tree) : plan_(plan), tree_(tree) {}

  Answer Ask(const v1::Lookup& lookup);
  // The same, as bytes that are equal just if the answers are.
  std::string Describe(const v1::Lookup& lookup);

 private:
  int64_t TimeOf(const FileNode& file);

  const v1::Plan& plan_;
  PlanTree& tree_;
  // The times of the files with each digest, in the order in which they were first read.
  std::map<std::string, std::vector<int64_t>> times_;
};

}  // namespace cubinet
