#include "cubinet/format.h"

#include <array>

#include "absl/strings/ascii.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct Spelling {
  absl::string_view name;
  std::array<absl::string_view, 3> extensions;
};

// In the order of Format.
constexpr std::array<Spelling, 9> kSpellings = {{
    {"unspecified", {}},
    {"cuda", {".cu", ".cuh"}},
    {"mlir", {".mlir", ".mlirbc"}},
    {"llvm", {".ll", ".bc", ".llir"}},
    {"ptx", {".ptx"}},
    {"ltoir", {".ltoir"}},
    {"cubin", {".cubin"}},
    {"fatbin", {".fatbin"}},
    {"sass", {".sass"}},
}};

Format FormatOfExtension(absl::string_view wanted) {
  for (size_t i = 0; i < kSpellings.size() && !wanted.empty(); ++i) {
    for (const absl::string_view extension : kSpellings[i].extensions) {
      if (extension == wanted) return static_cast<Format>(i);
    }
  }
  return Format::kUnspecified;
}

}  // namespace

absl::string_view FormatName(Format format) { return kSpellings[static_cast<size_t>(format)].name; }

absl::string_view FormatExtension(Format format) {
  return kSpellings[static_cast<size_t>(format)].extensions[0];
}

absl::StatusOr<Format> ParseFormat(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  for (size_t i = 1; i < kSpellings.size(); ++i) {
    if (kSpellings[i].name == lower) return static_cast<Format>(i);
  }
  if (const Format format = FormatOfExtension("." + lower); format != Format::kUnspecified) {
    return format;
  }
  return Rejected("'", name,
                  "' is no format: use cuda, mlir, llvm, ptx, ltoir, cubin, fatbin or sass");
}

Format FormatOfPath(absl::string_view path) { return FormatOfExtension(LowerCaseExtension(path)); }

}  // namespace cubinet
