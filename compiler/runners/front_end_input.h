#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "compiler/job/step.h"

namespace cubinet {

// One run of cicc or cudafe++, as nvcc would start it.
struct FrontEndJob {
  // Its answers are not asked about the text, nor about the files that it writes.
  StepJob step;
  // Is the same for the same program in the same worker.
  std::string tool;
  // The argument that names the preprocessed text.
  std::string text_path;
  absl::string_view text;
};

// What a front end really gets.
struct FrontEndInput {
  static FrontEndInput Plain(const FrontEndJob& job);

  // A form in which two sources with the same headers start alike. The arguments have placeholders
  // for all that names the source, and the text only the line markers that have code after them.
  // Nothing for a job that cannot have such a form.
  static std::optional<FrontEndInput> Neutral(const FrontEndJob& job);

  std::vector<std::string> arguments;
  std::string text;
  std::string text_path;
  // For each path that stands for another, the job's own.
  std::map<std::string, std::string> real_paths;
  // The answer to StepCall::kLateNames.
  std::string late_names;

  // These are offsets into the text. After the first line of code, the shim looks for the
  // placeholders. It replaces them before the first line of the source itself.
  size_t search_offset = 0;
  size_t bind_offset = 0;
  // Where another text may well part from this one: after a header. They rise.
  std::vector<size_t> cuts;
  // The index of the one that is likeliest to serve both an edit of this source and its neighbours.
  size_t likeliest_cut = 0;
};

}  // namespace cubinet
