#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/job/job.h"

namespace cubinet {

// A job of Stage::kPreprocess in a form in which its headers come before all that is its own. The
// source's leading directives are the main file, whose last line includes the rest of the source.
// Macros that only this rest needs can then be defined at its top, and not on the command line.
class SplitSource {
 public:
  // Nothing if the source could tell the difference. `job` must outlive the result.
  static std::optional<SplitSource> Of(const Job& job);
  // Whether one of these headers of the job could.
  absl::StatusOr<bool> HeadersCouldTell(const std::vector<std::string>& paths,
                                        const JobContext& context) const;

  // The macros of the command line that the rest names, and no other argument does.
  const std::set<std::string>& movable() const { return movable_; }

  // It has neither the source's name nor the rest, nor the definitions of the `moved` macros.
  Job StartJob(const std::set<std::string>& moved) const;
  // One whose result shows which of the `moved` the headers expand, test, define or undefine.
  Job CheckJob(const std::set<std::string>& moved) const;
  static std::set<std::string> MacrosTouched(const std::set<std::string>& moved,
                                             const JobResult& check);
  std::string Rest(const std::set<std::string>& moved) const;

  // Gives the result the source's own name. False if a header has looked for the source.
  bool Join(JobResult& result) const;

 private:
  explicit SplitSource(const Job& job);
  void FindMovable(const std::set<absl::string_view>& words_of_rest);

  const Job& job_;
  const std::string& path_;
  // With its last slash, or empty.
  std::string folder_;
  std::string start_;
  std::string rest_;
  std::set<std::string> movable_;
};

}  // namespace cubinet
