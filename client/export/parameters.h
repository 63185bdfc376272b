#pragma once

#include <string>
#include <vector>

#include "client/bundle/entry.h"

namespace cubinet {

inline constexpr const char* kSignatureTag = "signature";

struct ElementType {
  // As a tag `signature` and Triton write it.
  absl::string_view name;
  // As a demangler does, with '|' between.
  absl::string_view in_cpp;
  // DLPack's.
  absl::string_view code;
  uint32_t bits;
};

struct ExportedParameter {
  uint32_t size = 0;
  Parameter::Kind kind = Parameter::Kind::kBytes;
  // Of the number, or of what is pointed to; empty if nothing names it.
  std::string type_name;
  // Null unless that name is one that we know.
  const ElementType* type = nullptr;
  // What the kernel takes its address or value to be a multiple of.
  uint32_t multiple = 1;
};

// As the tag `signature` gives them, or else the C++ types, or else the code of any target: code
// alone does not always tell a pointer from an integer. InvalidArgument if the targets' parameters
// differ, or the tag does not fit them.
absl::StatusOr<std::vector<ExportedParameter>> ParametersOf(const Entry& entry);

}  // namespace cubinet
