#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/bundle/reader.h"

namespace cubinet {

// The kernels of one file: a bundle, or a cubin, fatbin or PTX from anywhere. The calls are those
// of Bundle. Thread-safe.
class KernelFile {
 public:
  static absl::StatusOr<KernelFile> Open(const std::string& path);
  static absl::StatusOr<KernelFile> Own(std::string bytes, std::string name);
  explicit KernelFile(Bundle bundle) : name_(bundle.name()), bundle_(std::move(bundle)) {}

  const std::string& name() const { return name_; }
  // Null for a plain file.
  const Bundle* bundle() const { return bundle_ ? &*bundle_ : nullptr; }
  // What a fatbin holds besides cubins and PTX, and so cannot be loaded: "LTO-IR for sm_90". Mostly
  // empty.
  const std::string& left_out() const { return left_out_; }
  // Outside a bundle, a kernel's symbol finds it too.
  absl::StatusOr<std::optional<Entry>> Find(absl::string_view id) const;
  std::string NearestId(absl::string_view id) const;
  absl::Status ForEach(const std::function<absl::Status(Entry)>& visit) const;
  absl::StatusOr<std::string> ReadCode(const Variant& variant) const;

 private:
  KernelFile(std::string name, std::vector<Entry> entries);

  std::string name_;
  std::string left_out_;
  // One or the other.
  std::optional<Bundle> bundle_;
  std::vector<Entry> entries_;
  // Into `entries_`.
  std::map<std::string, size_t, std::less<>> by_id_;
  std::multimap<std::string, size_t, std::less<>> by_symbol_;
};

}  // namespace cubinet
