#include "client/cli/export/tvm_ffi.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "base/status.h"
#include "base/text.h"
#include "client/cli/export/launchers.h"
#include "client/runtime/discover.h"
#include "formats/kernel_name.h"

namespace cubinet {
namespace {

constexpr const char* kStart = R"(/* Written by `cubinet export --abi tvm-ffi`. */
#include "$0.h"
#include "cubinet/tvm_ffi.h"
)";

constexpr const char* kFunction = R"(
TVM_FFI_DLL_EXPORT int __tvm_ffi_$0(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  static const cubinet_ffi_parameter parameters[] = {$1{0}};
  static cubinet_ffi_kernel kernel = {$2, $3, sizeof $3, parameters, $4, $5, NULL};
  (void)self;
  (void)result;
  return cubinet_ffi_launch(&kernel, args, count);
}
)";

struct Type {
  // As a tag `signature` and Triton write it.
  absl::string_view name;
  // As a demangler does, with '|' between.
  absl::string_view in_cpp;
  // DLPack's.
  const char* code;
  int bits;
};

constexpr auto kTypes = std::to_array<Type>({
    {"fp16", "__half", "kDLFloat", 16},
    {"bf16", "__nv_bfloat16", "kDLBfloat", 16},
    {"fp32", "float", "kDLFloat", 32},
    {"fp64", "double", "kDLFloat", 64},
    {"fp8e4nv", "__nv_fp8_e4m3", "kDLFloat8_e4m3fn", 8},
    {"fp8e5", "__nv_fp8_e5m2", "kDLFloat8_e5m2", 8},
    {"i1", "bool", "kDLBool", 8},
    {"i8", "signed char", "kDLInt", 8},
    {"i16", "short", "kDLInt", 16},
    {"i32", "int", "kDLInt", 32},
    {"i64", "long|long long", "kDLInt", 64},
    {"u8", "unsigned char", "kDLUInt", 8},
    {"u16", "unsigned short", "kDLUInt", 16},
    {"u32", "unsigned int", "kDLUInt", 32},
    {"u64", "unsigned long|unsigned long long", "kDLUInt", 64},
});

// Of CUDA's vector types, such as float4 and __half2; 0 for any other.
int AlignmentOfVector(absl::string_view name) {
  static const std::map<absl::string_view, int> kElementBytes = {
      {"char", 1},  {"short", 2}, {"__half", 2},   {"__nv_bfloat16", 2}, {"int", 4},
      {"float", 4}, {"long", 8},  {"longlong", 8}, {"double", 8}};
  const int count = absl::ConsumeSuffix(&name, "2") ? 2 : absl::ConsumeSuffix(&name, "4") ? 4 : 0;
  const auto element = kElementBytes.find(absl::StripPrefix(name, "u"));
  return element == kElementBytes.end() ? 0 : std::min(count * element->second, 16);
}

// One for each parameter, as in a tag `signature`; "*" is a pointer to anything, "" anything.
absl::StatusOr<std::vector<std::string>> SignatureOf(const Entry& entry, size_t count) {
  if (const auto tag = entry.tags.find("signature"); tag != entry.tags.end()) {
    std::vector<std::string> words =
        absl::StrSplit(tag->second, absl::ByAnyChar(", "), absl::SkipEmpty());
    if (words.size() == count) return words;
    return Rejected(entry.id, " has ", count, " parameters, and its tag `signature` names ",
                    words.size());
  }
  std::vector<std::string> words = ParameterTypesOf(entry.variants[0].kernel.symbol);
  if (words.size() != count) return std::vector<std::string>(count);
  for (std::string& word : words) {
    absl::string_view plain = word;
    const bool pointer = absl::ConsumeSuffix(&plain, "*");
    plain = absl::StripSuffix(absl::StripSuffix(plain, " volatile"), " const");
    const auto* type = std::ranges::find_if(kTypes, [&](const Type& each) {
      return absl::StrContains(absl::StrCat("|", each.in_cpp, "|"), absl::StrCat("|", plain, "|"));
    });
    const int alignment = pointer ? AlignmentOfVector(plain) : 0;
    word = absl::StrCat(pointer ? "*" : "", type == kTypes.end() ? "" : type->name);
    if (alignment != 0) absl::StrAppend(&word, ":", alignment);
  }
  return words;
}

absl::StatusOr<std::string> Describe(const Parameter& parameter, absl::string_view word) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(word, ':');
  absl::string_view name = parts.first;
  const bool pointer = absl::ConsumePrefix(&name, "*") ||
                       (word.empty() && parameter.kind == Parameter::Kind::kPointer);
  const auto* type = std::ranges::find(kTypes, name, &Type::name);
  uint32_t multiple = 1;
  const bool known = type != kTypes.end();
  if ((!name.empty() && !known) ||
      (!parts.second.empty() && !absl::SimpleAtoi(parts.second, &multiple)) || multiple == 0 ||
      (pointer ? parameter.size != 8
               : known && parameter.size * 8 != static_cast<uint32_t>(type->bits))) {
    return Rejected("'", word, "' does not describe a parameter of ", parameter.size,
                    " bytes; write as in *fp16,*bf16:16,i32,fp32");
  }
  return absl::Substitute("{$0, $1, {$2, $3, 1}, $4}, ", parameter.size,
                          static_cast<int>(pointer ? Parameter::Kind::kPointer : parameter.kind),
                          known ? type->code : "0", known ? type->bits : 0, multiple);
}

}  // namespace

absl::StatusOr<std::string> TvmFfiSource(const Bundle& bundle, const std::string& name,
                                         std::string& warnings) {
  std::string source = absl::Substitute(kStart, name);
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](const Entry& entry) -> absl::Status {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<Parameter> params, ParametersOf(entry));
    CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> words,
                             SignatureOf(entry, params.size()));
    std::string described;
    bool untyped = false;
    for (size_t i = 0; i < params.size(); ++i) {
      const absl::StatusOr<std::string> text = Describe(params[i], words[i]);
      if (!text.ok()) return WithContext(text.status(), entry.id);
      described += *text;
      untyped = untyped || (params[i].kind == Parameter::Kind::kPointer && words[i].size() <= 1);
    }
    if (untyped && !entry.tags.contains("signature")) {
      absl::StrAppend(&warnings, "cubinet: warning: ", entry.id,
                      " will take tensors of any dtype and alignment; give it a tag such as "
                      "signature = \"i32,*fp32:16\"\n");
    }
    // A signature says it for each tensor.
    const auto signature = entry.tags.find("signature");
    const bool for_each =
        signature != entry.tags.end() && absl::StrContains(signature->second, ':');
    const auto alignment = for_each ? entry.tags.end() : entry.tags.find(kAlignmentTag);
    source += absl::Substitute(
        kFunction, ToPlainName(entry.id), described, StringLiteral(entry.id), BundleSymbol(name),
        params.size(), alignment == entry.tags.end() ? 1 : ParseAlignment(alignment->second));
    return absl::OkStatus();
  }));
  return source;
}

}  // namespace cubinet
