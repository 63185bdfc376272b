#include "client/cli/farm/disassembler.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "formats/cubin.h"
#include "formats/sass.h"

namespace cubinet {

absl::StatusOr<std::shared_ptr<const Disassembler::Functions>> Disassembler::Disassemble(
    const Variant& variant) {
  CUBINET_ASSIGN_OR_RETURN(const CubinInfo cubin, ReadCubin(*variant.code));
  Request request{.sources = {{"code.cubin", variant.digest, variant.code}},
                  .targets = {.cubins = {cubin.target}},
                  .emit = Format::kSass};
  Result result = session_.Compile(request);
  // The default toolchain may have no nvdisasm, or one that is too old for this code.
  const auto other_may_do = [&] {
    return !result.artifact.ok() && !absl::IsUnavailable(result.artifact.status());
  };
  if (other_may_do()) {
    CUBINET_ASSIGN_OR_RETURN(const Catalog catalog, session_.connection().ListToolchains(false));
    for (const Catalog::Entry& entry : catalog.entries) {
      request.toolchain = entry.toolchain.name;
      if (!other_may_do()) break;
      if (Result other = session_.Compile(request); other.artifact.ok()) result = std::move(other);
    }
  }
  if (!result.artifact.ok()) return WithContext(result.artifact.status(), "cannot disassemble");
  return std::make_shared<const Functions>(ReadSass(result.artifact->content));
}

absl::StatusOr<std::vector<std::string>> Disassembler::InstructionsOf(const Variant& variant) {
  CUBINET_ASSIGN_OR_RETURN(const auto functions,
                           recent_.Get(variant.digest, [&] { return Disassemble(variant); }));
  const auto found = functions->find(variant.kernel.symbol);
  if (found == functions->end() || found->second.empty())
    return absl::InternalError("nvdisasm shows no code for " + variant.kernel.symbol);
  return found->second;
}

absl::Status Disassembler::CheckRules(const std::vector<Rule>& rules,
                                      const std::vector<Entry>& entries) {
  std::vector<std::string> broken;
  for (const Entry& entry : entries) {
    for (const Variant& variant : entry.variants) {
      InstructionCounts sass;
      if (variant.kernel.assembled && std::ranges::any_of(rules, &Rule::needs_sass)) {
        CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> instructions,
                                 InstructionsOf(variant));
        sass = SassCounts(instructions);
      }
      for (const Rule& rule : rules) {
        const absl::Status kept =
            rule.AppliesTo(variant.kernel) ? rule.Check(variant.kernel, sass) : absl::OkStatus();
        if (!kept.ok()) broken.push_back(absl::StrCat(variant.kernel.name, ": ", kept.message()));
      }
    }
  }
  return broken.empty() ? absl::OkStatus() : Rejected(absl::StrJoin(broken, "\n  "));
}

absl::Status CheckRulesApply(const std::vector<Rule>& rules, bool has_machine_code) {
  for (const Rule& rule : rules) {
    if (!rule.AppliesTo({.assembled = has_machine_code}))
      return Rejected("the rule '", rule.Text(), "' needs machine code, and there is only PTX");
  }
  return absl::OkStatus();
}

}  // namespace cubinet
