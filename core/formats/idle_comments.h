#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace cubinet {

// C++ without the comments that can change nothing: no token, line, column or warning. Two texts
// that give the same compile alike. Cache keys rest on that, so unlike StripComments it never
// guesses: a text that compilers might read in another way comes back as it is.
std::string WithoutIdleComments(absl::string_view source);

}  // namespace cubinet
