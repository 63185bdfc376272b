#include "compiler/cuda/host_abi.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "compiler/cuda/request_files.h"
#include "core/base/status.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

bool DiffersFromHost(absl::string_view line) {
  return std::ranges::any_of(std::array{"wchar_t", "WCHAR_M", "__aarch64__"},
                             [&](const char* word) { return absl::StrContains(line, word); });
}

Diagnostic Warning(const std::string& file, uint32_t line) {
  return {.severity = Diagnostic::Severity::kWarning,
          .file = file,
          .line = line,
          .message = absl::StrCat(
              "NVRTC cannot honour --host ", kArmHost,
              " here: in device code wchar_t is signed, and __aarch64__ is not defined")};
}

}  // namespace

absl::StatusOr<std::optional<Diagnostic>> FindHostMismatch(
    const Request& request, const std::vector<std::string>& headers_read,
    const JobContext& context) {
  if (request.options.host != kArmHost) return std::nullopt;
  std::vector<File> files = request.sources;
  const std::set<std::string> read(headers_read.begin(), headers_read.end());
  std::ranges::copy_if(request.headers, std::back_inserter(files),
                       [&](const File& header) { return read.contains(header.path); });
  for (const File& file : files) {
    CUBINET_ASSIGN_OR_RETURN(const std::string code, CodeOf(file, context));
    uint32_t number = 0;
    for (const absl::string_view line : absl::StrSplit(code, '\n')) {
      ++number;
      if (DiffersFromHost(line)) return Warning(file.path, number);
    }
  }
  if (std::ranges::any_of(request.names, DiffersFromHost) ||
      std::ranges::any_of(request.options.defines, DiffersFromHost)) {
    return Warning(request.sources[0].path, 0);
  }
  return std::nullopt;
}

}  // namespace cubinet
