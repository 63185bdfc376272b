#include "client/export/parameters.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

using Kind = Parameter::Kind;

constexpr auto kTypes = std::to_array<ElementType>({
    {"fp16", "__half|__half_raw|half|_Float16|cutlass::half_t|c10::Half", "kDLFloat", 16},
    {"bf16", "__nv_bfloat16|__nv_bfloat16_raw|__bf16|cutlass::bfloat16_t|c10::BFloat16",
     "kDLBfloat", 16},
    {"fp32", "float|_Float32|cutlass::tfloat32_t", "kDLFloat", 32},
    {"fp64", "double|_Float64", "kDLFloat", 64},
    {"fp8e4nv", "__nv_fp8_e4m3|cutlass::float_e4m3_t|c10::Float8_e4m3fn", "kDLFloat8_e4m3fn", 8},
    {"fp8e5", "__nv_fp8_e5m2|cutlass::float_e5m2_t|c10::Float8_e5m2", "kDLFloat8_e5m2", 8},
    {"i1", "bool", "kDLBool", 8},
    {"u1", "bool", "kDLBool", 8},
    {"i8", "signed char", "kDLInt", 8},
    {"i16", "short", "kDLInt", 16},
    {"i32", "int", "kDLInt", 32},
    {"i64", "long|long long", "kDLInt", 64},
    {"u8", "unsigned char", "kDLUInt", 8},
    {"u16", "unsigned short", "kDLUInt", 16},
    {"u32", "unsigned int", "kDLUInt", 32},
    {"u64", "unsigned long|unsigned long long", "kDLUInt", 64},
});

// The word for a pointer to one of CUDA's vector types, as "*fp32:16" for float4; else empty.
std::string WordForVector(absl::string_view name) {
  static const std::map<absl::string_view, absl::string_view> kElements = {
      {"char", "i8"},      {"uchar", "u8"},          {"short", "i16"},  {"ushort", "u16"},
      {"int", "i32"},      {"uint", "u32"},          {"long", "i64"},   {"ulong", "u64"},
      {"longlong", "i64"}, {"ulonglong", "u64"},     {"float", "fp32"}, {"double", "fp64"},
      {"__half", "fp16"},  {"__nv_bfloat16", "bf16"}};
  if (name.empty() || name.back() < '1' || name.back() > '4') return "";
  const uint32_t count = name.back() - '0';
  const auto element = kElements.find(name.substr(0, name.size() - 1));
  if (element == kElements.end()) return "";
  const uint32_t bytes = std::ranges::find(kTypes, element->second, &ElementType::name)->bits / 8;
  // A pair of floats may be a complex number, and the check knows one dtype for each parameter.
  const bool may_be_complex = name == "float2" || name == "double2";
  // CUDA aligns a vector of three like its element, and any other to its size, up to 16 bytes.
  const uint32_t alignment = count == 3 ? bytes : std::min(count * bytes, 16U);
  return absl::StrCat("*", may_be_complex ? "" : element->second, ":", alignment);
}

// One for each parameter, as in a tag `signature`; "*" is a pointer to anything, "" or "_"
// anything.
absl::StatusOr<std::vector<std::string>> SignatureOf(const Entry& entry, size_t count) {
  if (const auto tag = entry.tags.find(kSignatureTag); tag != entry.tags.end()) {
    std::vector<std::string> words =
        absl::StrSplit(tag->second, absl::ByAnyChar(", "), absl::SkipEmpty());
    if (words.size() == count) return words;
    return Rejected(entry.id, " has ", count, " parameters, and its tag `signature` names ",
                    words.size());
  }
  std::vector<std::string> words;
  for (const Parameter& parameter : entry.variants[0].kernel.params) {
    std::string& word = words.emplace_back();
    absl::string_view plain = parameter.type;
    const bool pointer = absl::ConsumeSuffix(&plain, "*");
    plain = absl::StripSuffix(absl::StripSuffix(plain, " volatile"), " const");
    const auto* type = std::ranges::find_if(kTypes, [&](const ElementType& each) {
      return absl::StrContains(absl::StrCat("|", each.in_cpp, "|"), absl::StrCat("|", plain, "|"));
    });
    if (pointer) word = WordForVector(plain);
    if (word.empty())
      word = absl::StrCat(pointer ? "*" : "", type == kTypes.end() ? "" : type->name);
  }
  return words;
}

// Where only some targets know a kind, it is theirs.
absl::StatusOr<std::vector<Parameter>> OfAllTargets(const Entry& entry) {
  std::vector<Parameter> params = entry.variants[0].kernel.params;
  for (const Variant& variant : entry.variants) {
    const std::vector<Parameter>& own = variant.kernel.params;
    if (!std::ranges::equal(params, own, {}, &Parameter::size, &Parameter::size)) {
      return Rejected(entry.id, " has other parameters for ", variant.TargetName(), " than for ",
                      entry.variants[0].TargetName(), "; give each an id of its own");
    }
    for (size_t i = 0; i < params.size(); ++i) {
      if (params[i].kind == Kind::kBytes || own[i].kind == Kind::kPointer)
        params[i].kind = own[i].kind;
    }
  }
  return params;
}

// C has no type for a float of under 32 bits, so that goes as its bytes.
Kind KindOf(const ElementType& type) {
  if (!absl::StrContains(type.name, 'f')) return Kind::kInteger;
  return type.bits >= 32 ? Kind::kFloat : Kind::kBytes;
}

// Applies one word of a signature, such as "*fp16:16", and refuses one that the code contradicts.
absl::StatusOr<ExportedParameter> WithWord(const Parameter& parameter, absl::string_view word) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(word, ':');
  absl::string_view name = parts.first == "_" ? "" : parts.first;
  const bool pointer = absl::ConsumePrefix(&name, "*");
  const auto* type = std::ranges::find(kTypes, name, &ElementType::name);
  ExportedParameter made{parameter.size, parameter.kind, std::string(name),
                         type != kTypes.end() ? type : nullptr};
  bool fits = parts.second.empty() ||
              (absl::SimpleAtoi(parts.second, &made.multiple) && made.multiple != 0);
  if (pointer) {
    made.kind = Kind::kPointer;
    fits = fits && parameter.size == 8;
  } else if (made.type != nullptr) {
    made.kind = KindOf(*made.type);
    fits = fits && parameter.size * 8 == made.type->bits;
  } else {
    fits = fits && name.empty();
  }
  // The code may not tell a pointer from an integer, but it does tell a float from both.
  const bool agrees_on_float = (parameter.kind == Kind::kFloat) == (made.kind == Kind::kFloat);
  if (fits && (parameter.kind == Kind::kBytes || agrees_on_float)) return made;
  return Rejected("'", word, "' does not describe a parameter of ", parameter.size, " bytes (",
                  parameter.KindName(),
                  "); write as in *fp16,*bf16:16,i32,fp32, and _ for a struct");
}

}  // namespace

absl::StatusOr<std::vector<ExportedParameter>> ParametersOf(const Entry& entry) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Parameter> params, OfAllTargets(entry));
  CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> words, SignatureOf(entry, params.size()));
  std::vector<ExportedParameter> exported;
  for (size_t i = 0; i < params.size(); ++i) {
    absl::StatusOr<ExportedParameter> parameter = WithWord(params[i], words[i]);
    if (!parameter.ok()) return WithContext(parameter.status(), entry.id);
    exported.push_back(*std::move(parameter));
  }
  return exported;
}

}  // namespace cubinet
