#pragma once

// As much of C++'s lexical rules as it takes to find preprocessor directives. The input is text
// with LF line ends.

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubinet {

bool IsIdentifierCharacter(char c);

// The length of the string or character literal that starts `text`, where `before` is the text so
// far.
size_t LiteralLength(absl::string_view before, absl::string_view text);

// Each comment becomes a space, and continued lines are joined. The line breaks that this removes
// follow the logical line, so everything else stays on its line.
std::string StripComments(absl::string_view source);

struct Directive {
  // "include", "if", ...; empty for a line that is no directive.
  absl::string_view name;
  absl::string_view rest;
};

// `line` has no comments.
Directive ParseDirective(absl::string_view line);

struct HeaderName {
  std::string name;
  bool quoted = false;
};

// From what follows #include; nothing if a macro names the header.
std::optional<HeaderName> ParseHeaderName(absl::string_view text);

struct Includes {
  // From #include and __has_include, in every branch of every #if.
  std::vector<HeaderName> headers;
  // Whether a macro names one of them.
  bool computed = false;
  // What macros are defined as, where that looks like a header's name.
  std::vector<HeaderName> macro_values;
};

Includes ScanIncludes(absl::string_view source);

// The leading directives, up to the last #include among them that a precompiled header can end
// at, without comments. Empty if there is none.
std::string IncludePrefix(absl::string_view source);

}  // namespace cubinet
