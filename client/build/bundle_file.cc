#include "client/build/bundle_file.h"

#include <unistd.h>

#include <cstdlib>

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/types/release.h"

namespace cubinet {
namespace {

constexpr size_t kMaxCodeInMemory = size_t{16} << 20;
constexpr uint64_t kMaxKeyFileBytes = uint64_t{1} << 20;

template <typename Parse>
auto ReadKeyFile(const std::string& path, Parse parse) -> decltype(parse("")) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxKeyFileBytes);
  if (!text.ok()) return Rejected(text.status().message());
  auto keys = parse(*text);
  if (!keys.ok()) return WithContext(keys.status(), path);
  return keys;
}

}  // namespace

absl::Status BundleFile::Spill() {
  if (!spilled_.valid()) {
    std::string name = JoinPath(
        IsFile(path_) || FileStamp(path_).empty() ? ParentOf(path_) : "/tmp", ".cubinet-XXXXXX");
    spilled_.Reset(mkstemp(name.data()));
    if (!spilled_.valid()) return SystemError("create " + name);
    unlink(name.c_str());
  }
  return WriteAll(spilled_.get(), std::exchange(code_, {}));
}

absl::Status BundleFile::Add(Entry entry) {
  CUBINET_RETURN_IF_ERROR(writer_.Add(std::move(entry)));
  const std::string code = writer_.TakeCode();
  if (!index_only_) code_ += code;
  return code_.size() > kMaxCodeInMemory ? Spill() : absl::OkStatus();
}

absl::StatusOr<BundleFile::Written> BundleFile::Finish(const std::optional<SigningKey>& key,
                                                       const std::string& release) {
  CUBINET_ASSIGN_OR_RETURN(BundleWriter::Ends ends, writer_.FinishEnds());
  if (index_only_) ends.header.code_size = 0;
  if (key) ends.index += key->Sign(ends.header.root_digest, release);
  CUBINET_RETURN_IF_ERROR(ReplaceFileBy(path_, [&](int file) {
    CUBINET_RETURN_IF_ERROR(WriteAll(file, ends.HeaderBytes()));
    std::string chunk(spilled_.valid() ? size_t{1} << 20 : 0, '\0');
    for (uint64_t at = 0; at < ends.header.code_size - code_.size();) {
      const ssize_t count = pread(spilled_.get(), chunk.data(), chunk.size(), at);
      if (count <= 0) return SystemError("read the code back");
      CUBINET_RETURN_IF_ERROR(WriteAll(file, absl::string_view(chunk).substr(0, count)));
      at += count;
    }
    CUBINET_RETURN_IF_ERROR(WriteAll(file, code_));
    return WriteAll(file, ends.index);
  }));
  return Written{sizeof ends.header + ends.header.code_size + ends.index.size(),
                 ends.header.root_digest};
}

absl::Status SharedCode::Load(const Bundle& bundle, Variant& variant) {
  std::shared_ptr<const std::string>& code = code_[variant.digest];
  if (code == nullptr) {
    CUBINET_ASSIGN_OR_RETURN(std::string read, bundle.ReadCode(variant));
    code = std::make_shared<const std::string>(std::move(read));
  }
  variant.code = code;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<SigningKey>> ReadSigningKey(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return ReadKeyFile(path, SigningKey::Parse);
}

absl::StatusOr<std::vector<PublicKey>> ReadPublicKeys(const std::vector<std::string>& paths) {
  std::vector<PublicKey> all;
  for (const std::string& path : paths) {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<PublicKey> keys, ReadKeyFile(path, ParsePublicKeys));
    all.insert(all.end(), keys.begin(), keys.end());
  }
  return all;
}

absl::Status ResolveRelease(std::string& release) {
  if (release.empty()) return absl::OkStatus();
  CUBINET_ASSIGN_OR_RETURN(const ReleaseName name, ReleaseName::Parse(release));
  release = name.Text();
  return absl::OkStatus();
}

}  // namespace cubinet
