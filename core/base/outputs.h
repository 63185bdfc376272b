#pragma once

// What keeps a command from destroying a user's files. A refusal is one of usage.

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// A file that a command is about to write.
struct Output {
  // NOLINTNEXTLINE(google-explicit-constructor): a plain path stands for a binary output.
  Output(std::string path, std::vector<absl::string_view> marks = {})
      : path(std::move(path)), marks(std::move(marks)) {}

  std::string path;
  // A text file that is there already is replaced only if it holds one of these, as an earlier
  // output of this kind would. Without any, only a binary or an empty file is replaced.
  std::vector<absl::string_view> marks;
};

// Code in any format: PTX and SASS, LLVM IR, or MLIR.
inline Output CodeOutput(std::string path) {
  return {std::move(path), {".target", "target triple", "gpu.module"}};
}

// One that may hold anything, so that an earlier one cannot be told by its content.
inline Output AnyOutput(std::string path) { return {std::move(path), {""}}; }

// Refuses an output that is one of the inputs or another output, under whatever name; one that
// would replace a file which somebody wrote by hand; and one that cannot be made. Empty names, "-"
// and devices pass.
absl::Status CheckOutputs(const std::vector<Output>& outputs, const std::set<std::string>& inputs);

// For an output whose name the user did not choose: a file that is there must hold `mark`, as all
// do that this command writes.
absl::Status CheckIsOurs(const std::string& output, absl::string_view mark);

}  // namespace cubinet
