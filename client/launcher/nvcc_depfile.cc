#include "client/launcher/nvcc_depfile.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

// nvcc escapes less than make would need, and takes a backslash for Windows's slash.
std::string Spelled(const std::string& path) {
  return absl::StrReplaceAll(path, {{" ", "\\ "}, {"\\", "/"}});
}

std::string TargetOf(const NvccLine& line, const std::string& source) {
  std::string target = line.depfile_target;
  if (target.empty()) target = line.output.empty() ? StemOf(source) + ".o" : line.output;
  return line.output_folder.empty() ? target : absl::StrCat(line.output_folder, "/", target);
}

}  // namespace

std::string NvccDepfile(const NvccLine& line, const std::string& source,
                        const std::vector<v1::IncludedFile>& included) {
  std::string rule = absl::StrCat(TargetOf(line, source), " : ", Spelled(source));
  std::string phony_rules;
  std::set<std::string> listed = {source};
  for (const v1::IncludedFile& file : included) {
    if (file.is_system() && !line.lists_system_headers) continue;
    if (!listed.insert(file.path()).second) continue;
    absl::StrAppend(&rule, " \\\n    ", Spelled(file.path()));
    if (line.has_phony_targets) absl::StrAppend(&phony_rules, "\n", Spelled(file.path()), ":\n");
  }
  return absl::StrCat(rule, "\n", phony_rules);
}

}  // namespace cubinet
