#pragma once

// nvcc's temporaries have names like tmpxft_00001311_00000000-6_a.compute_90.ptx, with a process
// id, a count and perhaps a target. Steps get names without what would keep them from hitting.

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

enum class NameForm : uint8_t {
  // Without the process id. For a step that has several targets' files, or whose output says the
  // name.
  kFull,
  // Also without the count and the target, so that one more target leaves the others' steps alone.
  kShort,
};

// The name that ends `word`, if that has a path in `scratch`; otherwise empty.
std::string TemporaryIn(absl::string_view word, const std::string& scratch);
// Whether `word` is a name without a folder, as one for an #include is.
bool IsBareTemporary(absl::string_view word);

std::string NameInForm(absl::string_view name, NameForm form);

// `word` with `scratch` replaced by `folder`, which ends in a slash, and a temporary's name in that
// form.
std::string WithTemporaryRenamed(const std::string& word, const std::string& scratch,
                                 absl::string_view folder, NameForm form);

}  // namespace cubinet
