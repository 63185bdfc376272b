#include "proto/explanation.h"

#include "absl/strings/str_join.h"
#include "core/request/option_table.h"

namespace cubinet {
namespace {

struct Topic {
  // It comes first, so that headers are sorted last.
  bool is_header = false;
  std::string name;
  bool makes_a_variant = false;

  friend auto operator<=>(const Topic&, const Topic&) = default;
};

using Facts = std::map<Topic, std::string>;

std::string Short(const std::string& hex) { return hex.substr(0, 12); }

Facts FactsOf(const StoredRequest& stored) {
  const Request& request = stored.request;
  Facts facts;
  const auto add = [&](const std::string& subject, absl::string_view value,
                       bool makes_a_variant = false) {
    std::string& all = facts[{.name = subject, .makes_a_variant = makes_a_variant}];
    absl::StrAppend(&all, all.empty() ? "" : ", ", value);
  };
  add("Cubinet's own stages", stored.compiler);
  add("targets", absl::StrJoin(request.targets.Names(), ", "), /*makes_a_variant=*/true);
  add("output", FormatName(request.emit));
  for (const File& source : request.sources) {
    add("source name", source.path, /*makes_a_variant=*/true);
    add("source format", FormatName(source.format));
    add("source content", Short(source.digest.Hex()));
  }
  for (const std::string& folder : request.include_dirs) add("include folders", folder);
  for (const std::string& name : request.names) add("names", name, /*makes_a_variant=*/true);
  for (const OptionRow& row : OptionTable()) {
    const bool is_macro = row.member == OptionMember(&Options::defines);
    for (const std::string& value : row.ValuesIn(request.options)) {
      const std::string subject = is_macro ? "macro " + value.substr(0, value.find('='))
                                           : absl::StrCat("option ", row.field);
      add(subject, value, /*makes_a_variant=*/is_macro);
    }
  }
  for (const File& header : request.headers)
    facts[{.is_header = true, .name = "header " + header.path}] = Short(header.digest.Hex());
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
      differences.push_back({subject.name, old_facts[subject], value, subject.makes_a_variant});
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
