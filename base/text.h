#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// A text file as an editor may have saved it, as UTF-8 with LF line ends: drops a byte order mark
// and trailing NUL bytes, and converts CRLF, CR and marked UTF-16. Line numbers stay as they are.
// Rejects a NUL byte inside the text, at which a compiler would silently stop reading.
absl::StatusOr<std::string> CleanText(absl::string_view name, absl::string_view bytes);

// Replaces each byte that is not part of valid UTF-8 with '?'. Protobuf and JSON accept no other.
std::string ToValidUtf8(absl::string_view bytes);

}  // namespace cubinet
