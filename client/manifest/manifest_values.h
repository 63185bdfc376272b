#pragma once

// The values in a manifest's TOML, as text with the matrix's placeholders filled in.

#include <map>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/base/toml.h"

namespace cubinet {

class ManifestValues {
 public:
  using Variables = std::map<std::string, std::string>;

  // `json_line` is that of a table that was made from JSON. `path` must outlive this.
  explicit ManifestValues(const std::string& path, uint32_t json_line = 0)
      : path_(path), json_line_(json_line) {}

  // Until this, braces are left as they are. `variables` must outlive the result.
  ManifestValues With(const Variables& variables) const {
    ManifestValues filled = *this;
    filled.variables_ = &variables;
    return filled;
  }

  bool is_json() const { return json_line_ != 0; }
  std::string Place(const toml::source_region& where) const {
    return absl::StrCat(path_, ":", is_json() ? json_line_ : where.begin.line);
  }

  template <typename... Pieces>
  absl::Status Error(const toml::node& node, const Pieces&... pieces) const {
    return Rejected(Place(node.source()), ": ", pieces...);
  }

  absl::StatusOr<toml::table> Parse(const std::string& text) const;

  // The table, if it is one and has no other keys than `known`. With none known, it may have any.
  absl::StatusOr<const toml::table*> Table(const toml::node& node, absl::string_view what,
                                           const std::vector<std::string>& known = {}) const;
  // A string, number or boolean.
  absl::StatusOr<std::string> Text(const toml::node& node, absl::string_view what) const;
  // A list of those, or one of them.
  absl::StatusOr<std::vector<std::string>> Texts(const toml::node& node,
                                                 absl::string_view what) const;
  // A table of those.
  absl::StatusOr<Variables> TextTable(const toml::node& node, absl::string_view what) const;

 private:
  absl::StatusOr<std::string> Fill(const toml::node& node, absl::string_view text) const;

  const std::string& path_;
  uint32_t json_line_;
  const Variables* variables_ = nullptr;
};

}  // namespace cubinet
