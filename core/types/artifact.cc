#include "cubinet/artifact.h"

#include "absl/strings/str_cat.h"

namespace cubinet {

absl::string_view Diagnostic::SeverityName() const {
  if (severity == Severity::kNote) return "note";
  return severity == Severity::kWarning ? "warning" : "error";
}

absl::string_view Parameter::KindName() const {
  if (kind == Kind::kInteger) return "integer";
  if (kind == Kind::kFloat) return "float";
  return kind == Kind::kPointer ? "pointer" : "bytes";
}

std::string Diagnostic::ToString() const {
  std::string text = file;
  if (line != 0) absl::StrAppend(&text, ":", line);
  if (column != 0) absl::StrAppend(&text, ":", column);
  absl::StrAppend(&text, text.empty() ? "" : ": ", SeverityName(), ": ", message);
  if (!context.empty()) absl::StrAppend(&text, "\n", context);
  return text;
}

}  // namespace cubinet
