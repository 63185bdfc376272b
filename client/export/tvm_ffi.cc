#include "client/export/tvm_ffi.h"

#include "absl/strings/match.h"
#include "absl/strings/substitute.h"
#include "client/bundle/query.h"
#include "client/export/launchers.h"
#include "client/export/parameters.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

constexpr const char* kStart = R"(/* Written by `cubinet export --abi tvm-ffi`. */
#include "$0.h"
#include "cubinet/tvm_ffi.h"
)";

constexpr const char* kFunction = R"(
TVM_FFI_DLL_EXPORT int __tvm_ffi_$0(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  static const cubinet_ffi_parameter parameters[] = {$1{0}};
  static cubinet_ffi_kernel kernel = {$2, $3, sizeof $3, parameters, $4, $5, $6, NULL};
  (void)self;
  (void)result;
  return cubinet_ffi_launch(&kernel, args, count);
}
)";

absl::StatusOr<std::string> Describe(const ExportedParameter& parameter) {
  const ElementType* type = parameter.type;
  if (type == nullptr && !parameter.type_name.empty()) {
    return Rejected("no dtype is called '", parameter.type_name,
                    "'; write as in *fp16, *bf16:16 or *i32, or * for any");
  }
  return absl::Substitute("{$0, $1, {$2, $3, 1}, $4}, ", parameter.size,
                          static_cast<int>(parameter.kind), type != nullptr ? type->code : "0",
                          type != nullptr ? type->bits : 0, parameter.multiple);
}

}  // namespace

absl::StatusOr<std::string> TvmFfiSource(const Bundle& bundle, const std::string& name,
                                         std::string& warnings) {
  std::string source = absl::Substitute(kStart, name);
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](const Entry& entry) -> absl::Status {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<ExportedParameter> params, ParametersOf(entry));
    std::string described;
    bool untyped = false;
    for (const ExportedParameter& parameter : params) {
      const absl::StatusOr<std::string> text = Describe(parameter);
      if (!text.ok()) return WithContext(text.status(), entry.id);
      described += *text;
      const bool is_pointer = parameter.kind == Parameter::Kind::kPointer;
      if (is_pointer && parameter.type == nullptr && parameter.multiple == 1) untyped = true;
    }
    if (untyped && !entry.tags.contains(kSignatureTag)) {
      absl::StrAppend(&warnings, "cubinet: warning: ", entry.id,
                      " will take tensors of any dtype and alignment; give it a tag such as "
                      "signature = \"i32,*fp32:16\"\n");
    }
    // A signature with alignments gives one for each tensor, and then the tag for all is ignored.
    const auto signature = entry.tags.find(kSignatureTag);
    const bool for_each =
        signature != entry.tags.end() && absl::StrContains(signature->second, ':');
    const auto alignment = for_each ? entry.tags.end() : entry.tags.find(kAlignmentTag);
    const auto strided = entry.tags.find("strided");
    const bool is_strided = strided != entry.tags.end() && strided->second == "true";
    source += absl::Substitute(
        kFunction, ToPlainName(entry.id), described, StringLiteral(entry.id), BundleSymbol(name),
        params.size(), alignment == entry.tags.end() ? 1 : ParseAlignment(alignment->second),
        is_strided ? 1 : 0);
    return absl::OkStatus();
  }));
  return source;
}

}  // namespace cubinet
