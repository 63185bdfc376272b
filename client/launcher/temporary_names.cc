#include "client/launcher/temporary_names.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "plan/terms.h"

namespace cubinet {

bool IsBareTemporary(absl::string_view word) {
  return absl::StartsWith(word, "tmpxft_") && word.size() > kTemporaryPrefix.size() &&
         word[kTemporaryPrefix.size() - 1] == '-';
}

std::string TemporaryIn(absl::string_view word, const std::string& scratch) {
  const size_t at = word.find(scratch + "/");
  if (at == absl::string_view::npos) return "";
  const absl::string_view name = word.substr(at + scratch.size() + 1);
  return IsBareTemporary(name) ? std::string(name) : "";
}

std::string NameInForm(absl::string_view name, NameForm form) {
  const absl::string_view rest = name.substr(kTemporaryPrefix.size());
  if (form == NameForm::kFull) return absl::StrCat(kTemporaryPrefix, rest);
  std::vector<absl::string_view> parts = absl::StrSplit(rest.substr(rest.find('_') + 1), '.');
  const auto is_target = [](absl::string_view part) {
    return absl::StartsWith(part, "compute_") || absl::StartsWith(part, "sm_") ||
           absl::StartsWith(part, "lto_");
  };
  // The first part is the source's own name.
  parts.erase(std::remove_if(parts.begin() + 1, parts.end(), is_target), parts.end());
  return absl::StrCat(kTemporaryPrefix, "0_", absl::StrJoin(parts, "."));
}

std::string WithTemporaryRenamed(const std::string& word, const std::string& scratch,
                                 absl::string_view folder, NameForm form) {
  if (IsBareTemporary(word)) return NameInForm(word, form);
  const size_t at = word.find(scratch + "/");
  if (at == std::string::npos) return word;
  const std::string rest = word.substr(at + scratch.size() + 1);
  return absl::StrCat(word.substr(0, at), folder,
                      IsBareTemporary(rest) ? NameInForm(rest, form) : rest);
}

}  // namespace cubinet
