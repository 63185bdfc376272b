#include "client/session/reproducer.h"

#include "absl/strings/str_replace.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "proto/stored_request.h"

namespace cubinet {
namespace {

std::string ShellWord(const std::string& path) {
  constexpr const char* kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  if (path.find_first_not_of(kPlain) == std::string::npos) return path;
  return absl::StrCat("'", absl::StrReplaceAll(path, {{"'", "'\\''"}}), "'");
}

absl::Status Save(Session& session, const Request& request, const std::string& path,
                  absl::string_view fault) {
  CUBINET_ASSIGN_OR_RETURN(const ToolchainId toolchain,
                           session.toolchains().Find(request.toolchain));
  // It holds the user's sources, which others may not be allowed to read.
  return ReplaceFile(path, WriteReproducer(request, toolchain, fault), {.new_mode = 0600});
}

}  // namespace

void SaveReproducerOfFault(Session& session, const Request& request, const std::string& path,
                           Result& result) {
  if (result.failed_stage.empty() || path.empty()) return;
  const absl::Status fault = result.artifact.status();
  const absl::Status saved = Save(session, request, path, fault.message());
  const std::string outcome =
      saved.ok() ? "A reproducer with all inputs was saved. To run it:\n  cubinet replay " +
                       ShellWord(path)
                 : absl::StrCat("No reproducer was saved: ", saved.message());
  result.artifact = absl::Status(fault.code(), absl::StrCat(fault.message(), "\n", outcome));
}

}  // namespace cubinet
