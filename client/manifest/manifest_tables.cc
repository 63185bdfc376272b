#include "client/manifest/manifest_tables.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/bundle/query.h"
#include "client/manifest/manifest_json.h"
#include "client/manifest/manifest_values.h"
#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/request/option_table.h"

namespace cubinet {
namespace {

using Variables = ManifestValues::Variables;

constexpr int64_t kFormatVersion = 1;
constexpr size_t kMaxIdBytes = 1024;

std::vector<std::string> WithSharedKeys(std::vector<std::string> keys) {
  keys.insert(keys.end(),
              {"targets", "toolchain", "include", "defines", "options", "tags", "expect"});
  return keys;
}

std::vector<std::string> OptionKeys() {
  std::vector<std::string> keys;
  for (const OptionRow& row : OptionTable()) {
    if (row.in_manifests) keys.emplace_back(row.field);
  }
  return keys;
}

bool Convert(const std::string& text, std::string& value) {
  value = text;
  return !text.empty();
}
bool Convert(const std::string& text, uint32_t& value) {
  return absl::SimpleAtoi(absl::StripPrefix(text, "c++"), &value);
}
bool Convert(const std::string& text, bool& value) { return absl::SimpleAtob(text, &value); }
bool Convert(const std::string& text, std::optional<bool>& value) {
  return Convert(text, value.emplace());
}
template <typename T>
bool Convert(const std::string& text, std::vector<T>& values) {
  return Convert(text, values.emplace_back());
}

// Fills in one ManifestKernel from the top level and then from its own table.
class KernelReader {
 public:
  KernelReader(const ManifestValues& values, std::string folder)
      : values_(values), folder_(std::move(folder)) {}

  absl::StatusOr<ManifestKernel> Read(const toml::table& top, const toml::table& own) {
    kernel_.place = values_.Place(own.source());
    CUBINET_ASSIGN_OR_RETURN(kernel_.id, Required(own, "id"));
    CUBINET_ASSIGN_OR_RETURN(kernel_.source, Required(own, "source"));
    if (kernel_.id.size() > kMaxIdBytes)
      return values_.Error(own, "the id is longer than ", kMaxIdBytes, " bytes");
    kernel_.task.sources = {JoinPath(folder_, kernel_.source)};
    input_ = FormatOfPath(kernel_.source);
    if (own.contains("name")) {
      CUBINET_ASSIGN_OR_RETURN(kernel_.name, Required(own, "name"));
      if (input_ == Format::kCuda) kernel_.task.names = {kernel_.name};
    }
    CUBINET_RETURN_IF_ERROR(ReadSettings(top, /*is_default=*/true));
    CUBINET_RETURN_IF_ERROR(ReadSettings(own, /*is_default=*/false));
    for (const auto& [name, value] : macros_)
      kernel_.task.options.defines.push_back(absl::StrCat(name, "=", value));
    return std::move(kernel_);
  }

 private:
  absl::StatusOr<std::string> Required(const toml::table& table, const char* key) const {
    if (!table.contains(key)) return values_.Error(table, "this kernel has no '", key, "'");
    CUBINET_ASSIGN_OR_RETURN(std::string text, values_.Text(*table.get(key), key));
    absl::StripAsciiWhitespace(&text);
    if (text.empty()) return values_.Error(*table.get(key), key, " is empty");
    return text;
  }

  // A default reaches only the kernels to which it can apply.
  absl::Status ReadSettings(const toml::table& table, bool is_default) {
    for (const auto& [key, node] : table) {
      const bool for_cuda_alone = key == "include" || key == "defines";
      if (is_default && for_cuda_alone && input_ != Format::kCuda) continue;
      CUBINET_RETURN_IF_ERROR(key == "options" ? ReadOptions(node, is_default)
                                               : ReadSetting(std::string(key.str()), node));
    }
    return absl::OkStatus();
  }

  absl::Status ReadSetting(const std::string& key, const toml::node& node) {
    if (key == "toolchain") {
      CUBINET_ASSIGN_OR_RETURN(kernel_.task.toolchain, values_.Text(node, key));
    } else if (key == "defines" || key == "tags") {
      CUBINET_ASSIGN_OR_RETURN(Variables added, values_.TextTable(node, key));
      if (key == "tags" && added.contains(kAlignmentTag) &&
          ParseAlignment(added[kAlignmentTag]) == 0) {
        return values_.Error(node, "the alignment '", added[kAlignmentTag],
                             "' is not a power of two");
      }
      for (auto& [name, value] : added)
        (key == "tags" ? kernel_.tags : macros_)[name] = std::move(value);
    } else if (key == "targets" || key == "include" || key == "expect") {
      CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> texts, values_.Texts(node, key));
      const absl::Status status = ReadList(key, texts);
      if (!status.ok()) return values_.Error(node, status.message());
    }
    return absl::OkStatus();
  }

  absl::Status ReadList(const std::string& key, const std::vector<std::string>& texts) {
    if (key == "targets") {
      CUBINET_ASSIGN_OR_RETURN(kernel_.targets, TargetList::Parse(absl::StrJoin(texts, ",")));
    } else if (key == "include") {
      // A kernel's own folders are searched before the defaults.
      auto at = kernel_.task.include_dirs.begin();
      for (const std::string& text : texts)
        at = kernel_.task.include_dirs.insert(at, JoinPath(folder_, text)) + 1;
    } else {
      for (const std::string& text : texts) {
        CUBINET_ASSIGN_OR_RETURN(Rule rule, Rule::Parse(text));
        kernel_.rules.push_back(std::move(rule));
      }
    }
    return absl::OkStatus();
  }

  // Some flags look nothing like their keys, so the nearest key would mislead.
  absl::Status RefuseFlagNames(const toml::node& node) const {
    const toml::table* table = node.as_table();
    for (const OptionRow& row : OptionTable()) {
      const std::string name(row.flag.substr(row.flag.find_first_not_of('-')));
      if (table == nullptr || name == row.field || !table->contains(name)) continue;
      return values_.Error(*table->get(name), "options has no key '", name, "'; ", row.flag,
                           " is '", row.field, "' here");
    }
    return absl::OkStatus();
  }

  absl::Status ReadOptions(const toml::node& node, bool is_default) {
    static const auto& keys = *new std::vector(OptionKeys());
    CUBINET_RETURN_IF_ERROR(RefuseFlagNames(node));
    CUBINET_ASSIGN_OR_RETURN(const toml::table* table, values_.Table(node, "options", keys));
    absl::Status status;
    ForEachOption([&](const OptionRow& row, auto member) {
      const char* field = row.field;
      const toml::node* given = table->get(field);
      if (given == nullptr || (is_default && !row.AppliesTo(input_))) return;
      auto& value = kernel_.task.options.*member;
      value = {};
      using Value = std::remove_reference_t<decltype(value)>;
      constexpr bool kIsList = !std::is_same_v<Value, std::string> && std::ranges::range<Value>;
      status.Update(kIsList ? absl::OkStatus() : values_.Text(*given, field).status());
      const absl::StatusOr<std::vector<std::string>> texts = values_.Texts(*given, field);
      status.Update(texts.status());
      for (const std::string& text : texts.value_or(std::vector<std::string>())) {
        if (!Convert(text, value))
          status.Update(values_.Error(*given, "'", text, "' is no value for ", field));
      }
    });
    return status;
  }

  const ManifestValues values_;
  const std::string folder_;
  Format input_ = Format::kCuda;
  Variables macros_;
  ManifestKernel kernel_;
};

absl::StatusOr<std::vector<Variables>> Product(const ManifestValues& values,
                                               const toml::node& node) {
  CUBINET_ASSIGN_OR_RETURN(const toml::table* matrix, values.Table(node, "matrix"));
  std::map<std::string, std::vector<std::string>> axes;
  size_t count = 1;
  for (const auto& [key, list] : *matrix) {
    const std::string name(key.str());
    CUBINET_ASSIGN_OR_RETURN(axes[name], values.Texts(list, name));
    if (axes[name].empty()) return values.Error(list, name, " has no values");
    count *= axes[name].size();
    if (count > kMaxManifestKernels)
      return values.Error(list, "the matrix has more than ", kMaxManifestKernels, " points");
  }
  std::vector<Variables> points(count);
  for (const auto& [name, texts] : axes) {
    count /= texts.size();
    for (size_t i = 0; i < points.size(); ++i) points[i][name] = texts[i / count % texts.size()];
  }
  return points;
}

absl::StatusOr<std::vector<Variables>> PointsOf(const ManifestValues& values,
                                                const toml::table& kernel) {
  std::vector<Variables> points(1);
  if (kernel.contains("matrix")) {
    CUBINET_ASSIGN_OR_RETURN(points, Product(values, *kernel.get("matrix")));
  }
  const toml::node* exclusions = kernel.get("exclude");
  if (exclusions == nullptr) return points;
  if (!exclusions->is_array()) return values.Error(*exclusions, "exclude must be a list of tables");
  std::vector<bool> excluded(points.size());
  for (const toml::node& node : *exclusions->as_array()) {
    CUBINET_ASSIGN_OR_RETURN(const Variables pattern, values.TextTable(node, "each of exclude"));
    bool matched = false;
    for (size_t i = 0; i < points.size(); ++i) {
      if (!pattern.empty() && std::ranges::includes(points[i], pattern))
        excluded[i] = matched = true;
    }
    if (!matched) return values.Error(node, "this exclusion matches no point of the matrix");
  }
  std::vector<Variables> kept;
  for (size_t i = 0; i < points.size(); ++i) {
    if (!excluded[i]) kept.push_back(std::move(points[i]));
  }
  return kept;
}

absl::Status AddKernels(const ManifestValues& values, const toml::table& top,
                        const toml::node& node, const ManifestText& text, Manifest& manifest) {
  static const auto& keys =
      *new std::vector(WithSharedKeys({"id", "source", "name", "matrix", "exclude"}));
  CUBINET_ASSIGN_OR_RETURN(const toml::table* own, values.Table(node, "a kernel", keys));
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Variables> points, PointsOf(values, *own));
  // A generator has no use for placeholders unless it writes a matrix.
  const bool literal = values.is_json() && !own->contains("matrix");
  for (const Variables& point : points) {
    CUBINET_ASSIGN_OR_RETURN(
        ManifestKernel kernel,
        KernelReader(literal ? values : values.With(point), text.folder).Read(top, *own));
    CUBINET_RETURN_IF_ERROR(manifest.Add(std::move(kernel), text.overrides));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadToml(const ManifestText& text, Manifest& manifest) {
  const ManifestValues values(manifest.path);
  CUBINET_ASSIGN_OR_RETURN(const toml::table top, values.Parse(text.text));
  if (const toml::node* format = top.get("format");
      format != nullptr && format->value<int64_t>() != kFormatVersion) {
    return values.Error(*format, "this Cubinet reads manifests of format ", kFormatVersion);
  }
  CUBINET_RETURN_IF_ERROR(
      values.Table(top, "a manifest", WithSharedKeys({"format", "kernel"})).status());
  const toml::array* tables = top["kernel"].as_array();
  if (tables == nullptr || tables->empty())
    return Rejected(manifest.path, ": it has no kernel; each starts with a line [[kernel]]");
  for (const toml::node& node : *tables)
    CUBINET_RETURN_IF_ERROR(AddKernels(values, top, node, text, manifest));
  return absl::OkStatus();
}

absl::Status ReadJsonLines(const ManifestText& text, Manifest& manifest) {
  uint32_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text.text, '\n')) {
    const ManifestValues values(manifest.path, ++number);
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const absl::StatusOr<toml::table> table = TableOfJson(line);
    if (!table.ok()) return WithContext(table.status(), values.Place({}));
    CUBINET_RETURN_IF_ERROR(AddKernels(values, {}, *table, text, manifest));
  }
  return absl::OkStatus();
}

}  // namespace cubinet
