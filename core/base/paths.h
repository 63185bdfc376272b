#pragma once

// Operations on the text of a path. None of them looks at the disk.

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

// `tail` alone if it is absolute or `head` is empty.
std::string JoinPath(absl::string_view head, absl::string_view tail);

// "a/b" -> "a"; "b" -> "."; "/b" -> "/".
std::string ParentOf(absl::string_view path);
std::string BaseName(absl::string_view path);

// "a/b.CU" -> ".cu"; empty if there is none.
std::string LowerCaseExtension(absl::string_view path);

// The base name less its extension.
std::string StemOf(absl::string_view path);

// Removes "." and repeated slashes, and folds "name/..". An empty result is ".".
std::string NormalizePath(absl::string_view path);

// `path` relative to `folder` ("." if equal), or nothing if it lies outside. Both are normalized.
std::optional<std::string> PathBelow(absl::string_view folder, absl::string_view path);

}  // namespace cubinet
