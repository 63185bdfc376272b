#pragma once

#include <string>

#include "client/bundle/reader.h"
#include "core/base/fd.h"
#include "core/types/release.h"

namespace cubinet {

// The folder of a mirror, held against other writers. Readers never see a part of a file, or a
// release without its code.
class MirrorFolder {
 public:
  struct Added {
    size_t files = 0;
    uint64_t bytes = 0;
    // Code that was there already.
    size_t shared_files = 0;
  };

  // Creates it if need be.
  static absl::StatusOr<MirrorFolder> Open(const std::string& path);

  // Empty if it has no such release.
  absl::StatusOr<std::string> IndexOf(const ReleaseName& name) const;
  // `index` is the bundle's. AlreadyExists if the name has another, unless this one only adds
  // signatures. Damaged code is mended.
  absl::StatusOr<Added> Add(const ReleaseName& name, const Bundle& bundle,
                            const std::string& index);

 private:
  MirrorFolder(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  // The bytes that it wrote; 0 if the code was there.
  absl::StatusOr<uint64_t> AddCode(const Bundle& bundle, const Variant& variant) const;
  absl::Status Write(const std::string& name, absl::string_view bytes, bool durable) const;

  std::string path_;
  Fd lock_;
};

}  // namespace cubinet
