#include "proto/explanation.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/request/option_table.h"

namespace cubinet {
namespace {

// By whether it is a header, and its subject.
using Facts = std::map<std::pair<bool, std::string>, std::string>;

std::string Short(const std::string& hex) { return hex.substr(0, 12); }

Facts FactsOf(const StoredRequest& stored) {
  const Request& request = stored.request;
  Facts facts;
  const auto add = [&](const std::string& subject, absl::string_view value) {
    std::string& all = facts[{false, subject}];
    absl::StrAppend(&all, all.empty() ? "" : ", ", value);
  };
  add("Cubinet's own stages", stored.compiler);
  add("targets", absl::StrJoin(request.targets.Names(), ", "));
  add("output", FormatName(request.emit));
  for (const File& source : request.sources) {
    add("source name", source.path);
    add("source format", FormatName(source.format));
    add("source content", Short(source.digest.Hex()));
  }
  for (const std::string& folder : request.include_dirs) add("include folders", folder);
  for (const std::string& name : request.names) add("names", name);
  for (const std::string& text : OptionTexts(request.options)) {
    const std::pair<std::string, std::string> option =
        absl::StrSplit(text, absl::MaxSplits('=', 1));
    const std::string& value = option.second;
    add(option.first == "defines" ? "macro " + value.substr(0, value.find('='))
                                  : "option " + option.first,
        value);
  }
  for (const File& header : request.headers)
    facts[{true, "header " + header.path}] = Short(header.digest.Hex());
  return facts;
}

}  // namespace

std::vector<Difference> DifferencesOf(const StoredRequest& before, const StoredRequest& after) {
  std::vector<Difference> differences;
  if (before.request.toolchain != after.request.toolchain) {
    const auto text = [](const StoredRequest& one) {
      return absl::StrCat(one.toolchain_name, " (", Short(one.request.toolchain), ")");
    };
    differences.push_back({"toolchain", text(before), text(after)});
  }
  Facts old_facts = FactsOf(before);
  Facts new_facts = FactsOf(after);
  for (const auto& [subject, value] : old_facts) new_facts.try_emplace(subject);
  for (const auto& [subject, value] : new_facts) {
    if (old_facts[subject] != value)
      differences.push_back({subject.second, old_facts[subject], value});
  }
  const auto& [old_macros, new_macros] =
      std::tie(before.request.options.defines, after.request.options.defines);
  if (differences.empty() && old_macros != new_macros) {
    differences.push_back(
        {"order of macros", absl::StrJoin(old_macros, ", "), absl::StrJoin(new_macros, ", ")});
  }
  return differences;
}

}  // namespace cubinet
