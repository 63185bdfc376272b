#pragma once

#include <optional>
#include <string>

#include "client/bundle/reader.h"
#include "client/bundle/signature.h"
#include "client/bundle/writer.h"
#include "core/base/fd.h"

namespace cubinet {

// Writes a bundle whose code need not fit in memory. Until Finish(), the old file stays and a
// killed process leaves nothing behind.
class BundleFile {
 public:
  struct Written {
    uint64_t size;
    Digest digest;
  };

  BundleFile(std::string path, bool index_only) : path_(std::move(path)), index_only_(index_only) {}

  absl::Status Add(Entry entry);
  void MarkIncomplete() { writer_.MarkIncomplete(); }
  bool empty() const { return writer_.entry_count() == 0; }
  absl::StatusOr<Written> Finish(const std::optional<SigningKey>& key,
                                 const std::string& release = "");

 private:
  absl::Status Spill();

  const std::string path_;
  const bool index_only_;
  BundleWriter writer_;
  // The code so far: first what is in the file, which has no name, then this.
  Fd spilled_;
  std::string code_;
};

// Puts a bundle's code into its variants. All kernels of a source share theirs, so each piece is
// read and held once.
class SharedCode {
 public:
  absl::Status Load(const Bundle& bundle, Variant& variant);

 private:
  std::map<Digest, std::shared_ptr<const std::string>> code_;
};

// Key files. An error is a rejection that names the file.
absl::StatusOr<std::optional<SigningKey>> ReadSigningKey(const std::string& path);
absl::StatusOr<std::vector<PublicKey>> ReadPublicKeys(const std::vector<std::string>& paths);

// Checks the value of a --release, if there is one, and spells it as signatures do.
absl::Status ResolveRelease(std::string& release);

}  // namespace cubinet
