#include "client/mirror/files.h"

#include "client/bundle/reader.h"
#include "core/base/compression.h"
#include "core/base/status.h"
#include "core/types/sealed.h"

namespace cubinet {
namespace {

// A file is written once, and downloaded often.
constexpr int kLevel = 12;

}  // namespace

std::string MirrorPathOf(const Digest& code) {
  const std::string hex = code.Hex();
  return absl::StrCat("v1/code/", hex.substr(0, 2), "/", hex);
}

std::string MirrorPathOf(const ReleaseName& release) {
  return absl::StrCat("v1/releases/", release.space(), "/", release.name());
}

absl::StatusOr<std::string> CodeToMirrorFile(absl::string_view code) {
  if (code.size() > kMaxMirrorFileBytes)
    return Rejected("a mirror takes no code of more than ", kMaxMirrorFileBytes >> 20, " MiB");
  return Compressor(kLevel).Compress(code);
}

std::string IndexToMirrorFile(const ReleaseName& release, absl::string_view index) {
  return Seal(Digest::Of(release.Text()), index);
}

absl::StatusOr<std::string> CodeFromMirrorFile(const Digest& code, absl::string_view file) {
  absl::StatusOr<std::string> content = Decompress(file, kMaxMirrorFileBytes);
  if (content.ok() && Digest::Of(*content) == code) return content;
  return absl::DataLossError("its file is damaged, or has other code");
}

absl::StatusOr<std::string> IndexFromMirrorFile(const ReleaseName& release,
                                                absl::string_view file) {
  const std::optional<absl::string_view> index = Unseal(Digest::Of(release.Text()), file);
  if (!index) return absl::DataLossError("its file is damaged, or is another release's");
  CUBINET_RETURN_IF_ERROR(Bundle::View(*index, "its index").status());
  return std::string(*index);
}

}  // namespace cubinet
