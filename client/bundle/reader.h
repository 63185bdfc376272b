#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/bundle/index.h"
#include "client/bundle/signature.h"
#include "core/base/fd.h"

namespace cubinet {

// Reads a bundle in place, and verifies each part as it does. It takes any bytes: damage is
// DataLoss. Errors start with the bundle's name. Thread-safe.
//
// A file is read, not mapped: a mapped file that is cut short would kill the process.
class Bundle {
 public:
  // Whether these bytes, or this file, start as a bundle does.
  static bool LooksLikeOne(absl::string_view bytes);
  static bool IsAt(const std::string& path);

  static absl::StatusOr<Bundle> Open(const std::string& path);
  static absl::StatusOr<Bundle> Own(std::string bytes, std::string name);
  // `bytes` must outlive the result.
  static absl::StatusOr<Bundle> View(absl::string_view bytes, std::string name);

  const std::string& name() const { return name_; }
  uint64_t size() const { return size_; }
  uint64_t entry_count() const { return root_.entry_count; }
  // Stands for all that it lists. Signing it, or cutting its code out, does not change this.
  const Digest& digest() const { return header_.root_digest; }
  const std::string& signatures() const { return signatures_; }
  // `release` is the name under which it was fetched, if any.
  absl::Status CheckSignedBy(const std::vector<PublicKey>& trusted,
                             const std::string& release = "") const;
  // Its bytes without the code.
  absl::StatusOr<std::string> Index() const;

  absl::StatusOr<std::optional<Entry>> Find(absl::string_view id) const;
  // The id most like one that is not there, among those that sort near it. Empty if there is none.
  std::string NearestId(absl::string_view id) const;
  // In the order of the ids. Stops at an error.
  absl::Status ForEach(const std::function<absl::Status(Entry)>& visit) const;

  // Verifies every part.
  absl::Status CheckWhole() const;
  // The same, and refuses one whose build had failures.
  absl::Status CheckFitForRelease() const;
  bool incomplete() const { return root_.incomplete; }

  bool HasCode(const Variant& variant) const {
    return variant.frame.size != 0 && header_.code_size != 0;
  }
  // Of a variant that this bundle gave. NotFound if the bundle is only an index.
  absl::StatusOr<std::string> ReadCode(const Variant& variant) const;

 private:
  Bundle() = default;
  static absl::StatusOr<Bundle> WithRoot(Bundle bundle);
  absl::Status ReadRoot();
  absl::StatusOr<std::string> Read(Extent extent) const;
  absl::StatusOr<std::string> Inflate(Extent frame, uint64_t limit, absl::string_view base) const;
  // The one that would hold `id`. There is at least one.
  const PageLink& PageOf(absl::string_view id) const;
  absl::StatusOr<std::vector<Entry>> ReadPage(const PageLink& page,
                                              std::optional<absl::string_view> only) const;
  absl::Status Named(const absl::Status& status) const;

  std::string name_;
  Fd file_;
  std::unique_ptr<const std::string> owned_;
  absl::string_view bytes_;
  uint64_t size_ = 0;
  BundleHeader header_{};
  std::string signatures_;
  BundleRoot root_;
};

}  // namespace cubinet
