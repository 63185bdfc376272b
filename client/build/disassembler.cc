#include "client/build/disassembler.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/formats/cubin.h"
#include "core/formats/sass.h"

namespace cubinet {
namespace {

// Older code needs an older nvdisasm than any shipped toolchain has.
constexpr int kOldestUsualTarget = 75;

}  // namespace

Disassembler::Listing Disassembler::Disassemble(std::string code) {
  CUBINET_ASSIGN_OR_RETURN(const CubinInfo cubin, ReadCubin(code));
  Request request{.sources = {File::FromContent("code.cubin", std::move(code))},
                  .targets = {.cubins = {cubin.target}},
                  .emit = Format::kSass};
  const auto listing_of = [](const Artifact& sass) {
    return std::make_shared<const Functions>(ReadSass(sass.content));
  };
  if (cubin.target.number() >= kOldestUsualTarget) {
    const Result result = session_.Compile(request);
    if (result.artifact.ok()) return listing_of(*result.artifact);
    if (absl::IsUnavailable(result.artifact.status())) return result.artifact.status();
  }

  // The default toolchain may have no nvdisasm, or one that does not know this code.
  std::call_once(catalog_asked_, [&] { catalog_ = session_.server().ListToolchains(false); });
  CUBINET_RETURN_IF_ERROR(catalog_.status());
  const auto has_nvdisasm = [](const Catalog::Toolchain& entry) {
    return std::ranges::count(entry.lacks, "nvdisasm") == 0;
  };
  if (std::ranges::none_of(catalog_->toolchains, has_nvdisasm)) {
    return absl::FailedPreconditionError(
        "no toolchain of the server has nvdisasm; `cubinet toolchain add cuda-13.0` brings one");
  }
  absl::Status failure = Rejected("no toolchain has an nvdisasm for ", cubin.target.Name());
  for (const Catalog::Toolchain& entry : catalog_->toolchains) {
    request.toolchain = entry.id.name;
    if (!has_nvdisasm(entry) || std::ranges::count(entry.targets, cubin.target) == 0 ||
        absl::StrContains(request.toolchain, kCompanionMark)) {
      continue;
    }
    const Result result = session_.Compile(request);
    if (result.artifact.ok()) return listing_of(*result.artifact);
    failure = result.artifact.status();
    if (absl::IsUnavailable(failure)) break;
  }
  return absl::IsInvalidArgument(failure) ? absl::UnimplementedError(failure.message()) : failure;
}

Disassembler::Listing Disassembler::FunctionsOf(
    const Digest& digest, const std::function<absl::StatusOr<std::string>()>& read_code) {
  return recent_.Get(digest, [&]() -> Listing {
    CUBINET_ASSIGN_OR_RETURN(std::string code, read_code());
    Listing listing = Disassemble(std::move(code));
    return listing.ok() ? listing : WithContext(listing.status(), "cannot disassemble");
  });
}

absl::StatusOr<std::vector<std::string>> Disassembler::InstructionsIn(const Listing& listing,
                                                                      const std::string& symbol) {
  CUBINET_RETURN_IF_ERROR(listing.status());
  const auto found = (*listing)->find(symbol);
  if (found == (*listing)->end() || found->second.empty())
    return absl::InternalError("nvdisasm shows no code for " + symbol);
  return found->second;
}

absl::Status Disassembler::CheckRules(const std::vector<Rule>& rules,
                                      const std::vector<Entry>& entries) {
  std::vector<std::string> broken;
  for (const Entry& entry : entries) {
    for (const Variant& variant : entry.variants) {
      InstructionCounts sass;
      if (variant.kernel.assembled && std::ranges::any_of(rules, &Rule::needs_sass)) {
        const Listing listing = FunctionsOf(variant.digest, [&] { return *variant.code; });
        if (IsBeyondNvdisasm(listing.status())) return Rejected(listing.status().message());
        CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> instructions,
                                 InstructionsIn(listing, variant.kernel.symbol));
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
