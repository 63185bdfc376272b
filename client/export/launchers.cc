#include "client/export/launchers.h"

#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "client/export/parameters.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

constexpr const char* kHeader =
    R"(/* Written by `cubinet export`. cubinet/runtime_c.h has the contracts.
 *
 * Each function launches one kernel, and loads it at its first launch in a context. A struct, or a
 * parameter of unknown type, is passed by its address and size. */

#ifndef CUBINET_EXPORT_$0_H_
#define CUBINET_EXPORT_$0_H_

#include <cubinet/runtime_c.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For cubinet_loader_add_bytes. */
extern const unsigned char $1[$2] __attribute__((visibility("hidden")));
$3
#ifdef __cplusplus
}
#endif

#endif
)";

constexpr const char* kLauncher = R"(
static inline cubinet_status $0(const cubinet_launch_config* config$1) {
  static cubinet_kernel* kernel;
  const void* const values[] = {$2};
  const cubinet_type types[] = {$3};
  return cubinet_launch_embedded(&kernel, $4, sizeof $4, $5, config, values, types, $6);
}
)";

constexpr const char* kPackage = R"(# Written by `cubinet export`.
if(NOT TARGET cubinet::runtime)
  include(CMakeFindDependencyMacro)
  find_dependency(cubinet CONFIG)
endif()
if(NOT TARGET $0::kernels)
  add_library($0::kernels INTERFACE IMPORTED)
  target_include_directories($0::kernels INTERFACE "$${CMAKE_CURRENT_LIST_DIR}")
  target_link_libraries($0::kernels INTERFACE "$${CMAKE_CURRENT_LIST_DIR}/lib$0.a" cubinet::runtime)
endif()
)";

// Its C type and cubinet_kind; an empty type where it goes by address.
std::pair<std::string, const char*> TypeOf(const ExportedParameter& parameter) {
  const uint32_t size = parameter.size;
  if (parameter.kind == Parameter::Kind::kPointer && size == 8)
    return {"const void*", "CUBINET_POINTER"};
  if (parameter.kind == Parameter::Kind::kFloat && (size == 4 || size == 8)) {
    return {size == 4 ? "float" : "double", "CUBINET_FLOAT"};
  }
  if (parameter.kind == Parameter::Kind::kInteger && size <= 8 && std::has_single_bit(size)) {
    return {absl::StrCat("int", 8 * size, "_t"), "CUBINET_INTEGER"};
  }
  return {"", "CUBINET_BYTES"};
}

absl::StatusOr<std::string> Launcher(const Entry& entry, const std::string& function,
                                     const std::string& symbol) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<ExportedParameter> params, ParametersOf(entry));
  std::string signature;
  std::vector<std::string> values;
  std::vector<std::string> types;
  for (const ExportedParameter& parameter : params) {
    const auto [type, kind] = TypeOf(parameter);
    const std::string argument = absl::StrCat("arg", values.size());
    if (type.empty()) {
      signature +=
          absl::Substitute(", const void* $0, uint32_t $0_size /* $1 */", argument, parameter.size);
      values.push_back(argument);
      types.push_back(absl::StrCat("{", argument, "_size, 0, ", kind, "}"));
    } else {
      absl::StrAppend(&signature, ", ", type, " ", argument);
      values.push_back("&" + argument);
      types.push_back(absl::StrCat("{sizeof ", argument, ", 0, ", kind, "}"));
    }
  }
  // C has no empty arrays.
  if (params.empty()) {
    values = {"NULL"};
    types = {"{0, 0, 0}"};
  }
  return absl::Substitute(kLauncher, function, signature, absl::StrJoin(values, ", "),
                          absl::StrJoin(types, ", "), symbol, StringLiteral(entry.id),
                          params.size());
}

}  // namespace

std::string StringLiteral(absl::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    // A '?' could start a trigraph. An octal escape ends after three digits; a hex one would not.
    const bool plain = absl::ascii_isprint(c) && c != '"' && c != '\\' && c != '?';
    literal += plain ? std::string(1, c) : absl::StrFormat("\\%03o", c);
  }
  return literal + "\"";
}

absl::StatusOr<std::string> LauncherHeader(const Bundle& bundle, const std::string& name) {
  const std::string symbol = BundleSymbol(name);
  std::map<std::string, std::string> ids_by_function = {{symbol, "the bundle itself"}};
  std::string launchers;
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](const Entry& entry) {
    for (const Variant& variant : entry.variants) {
      if (!bundle.HasCode(variant)) return bundle.ReadCode(variant).status();
    }
    // A suffix would hand one kernel's name to another when the manifest grows.
    const auto [first, is_new] =
        ids_by_function.emplace(absl::StrCat(name, "_", ToPlainName(entry.id)), entry.id);
    if (!is_new)
      return Rejected(first->second, " and ", entry.id, " would both be called ", first->first,
                      "; change an id");
    const absl::StatusOr<std::string> launcher = Launcher(entry, first->first, symbol);
    if (launcher.ok()) launchers += *launcher;
    return launcher.status();
  }));
  return absl::Substitute(kHeader, name, symbol, bundle.size(), launchers);
}

std::string CMakePackage(const std::string& name) { return absl::Substitute(kPackage, name); }

}  // namespace cubinet
