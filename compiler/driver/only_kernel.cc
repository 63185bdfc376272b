#include "compiler/driver/only_kernel.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compiler/cuda/request_files.h"
#include "core/base/status.h"
#include "core/formats/kernel_name.h"
#include "core/formats/ptx_declarations.h"

namespace cubinet {
namespace {

std::string WithoutSpaces(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  return text;
}

// A launch makes an instance, and so does `template` without a list of parameters. A wrong guess
// only costs time.
bool MayMakeInstances(const std::string& code) {
  constexpr absl::string_view kWord = "template ";
  for (size_t at = code.find(kWord.data()); at != std::string::npos;
       at = code.find(kWord.data(), at + 1)) {
    const absl::string_view next =
        absl::StripLeadingAsciiWhitespace(absl::string_view(code).substr(at + kWord.size()));
    const bool starts_statement = at == 0 || absl::ascii_isspace(code[at - 1]);
    if (starts_statement && !absl::StartsWith(next, "<")) return true;
  }
  return absl::StrContains(code, "<<<") || absl::StrContains(code, "cudaLaunch");
}

absl::StatusOr<bool> MayHaveKernel(const Request& request, const JobContext& context) {
  if (!absl::StrContains(request.options.only_kernel, '<')) return true;
  bool may_have = false;
  CUBINET_RETURN_IF_ERROR(
      ForEachIncludedFile(request, context, [&](const File& /*file*/, const std::string& code) {
        may_have = may_have || MayMakeInstances(code);
        return !may_have;
      }));
  return may_have;
}

}  // namespace

std::optional<std::string> KernelCalled(absl::string_view name, absl::string_view ptx) {
  const std::string wanted = WithoutSpaces(std::string(name));
  std::set<absl::string_view> symbols;
  for (const PtxDeclaration& declaration : DeclarationsOf(ptx)) {
    if (declaration.kind == PtxDeclaration::Kind::kKernel &&
        (declaration.name == name || WithoutSpaces(KernelNameOf(declaration.name)) == wanted))
      symbols.insert(declaration.name);
  }
  if (symbols.size() != 1) return std::nullopt;
  return std::string(*symbols.begin());
}

absl::StatusOr<CudaCode> CompileCudaForOneKernel(const Request& request, const File& source,
                                                 const Target& target, const FrontEndChoice& first,
                                                 StageRunner& runner) {
  const std::string& name = request.options.only_kernel;
  CUBINET_ASSIGN_OR_RETURN(const bool may_have, MayHaveKernel(request, runner.context()));
  if (may_have && request.names == std::vector{name}) {
    Request unnamed = request;
    unnamed.names.clear();
    CUBINET_ASSIGN_OR_RETURN(CudaCode code, CompileCuda(unnamed, source, target, first, runner));
    if (const std::optional<std::string> symbol = KernelCalled(name, code.content)) {
      code.symbols = {*symbol};
      return code;
    }
    runner.diagnostics.clear();
  }
  return CompileCuda(request, source, target, first, runner);
}

}  // namespace cubinet
