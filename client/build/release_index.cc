#include "client/build/release_index.h"

#include "core/base/status.h"

namespace cubinet {

absl::StatusOr<Bundle> OpenForRelease(const std::string& path) {
  absl::StatusOr<Bundle> bundle = Bundle::Open(path);
  const absl::Status status = bundle.ok() ? bundle->CheckFitForRelease() : bundle.status();
  if (!status.ok()) return Rejected(status.message());
  return bundle;
}

absl::StatusOr<std::string> IndexOfRelease(const Bundle& bundle, const ReleaseName& name,
                                           const std::optional<SigningKey>& key,
                                           const std::string& earlier) {
  CUBINET_ASSIGN_OR_RETURN(std::string index, bundle.Index());
  const size_t unsigned_size = index.size() - bundle.signatures().size();
  index.resize(unsigned_size);
  if (earlier.starts_with(index)) index = earlier;
  const std::string offered =
      bundle.signatures() + (key ? key->Sign(bundle.digest(), name.Text()) : "");
  for (const Signature& signature : ParseSignatures(offered)) {
    if (signature.release == name.Text() &&
        index.find(signature.bytes, unsigned_size) == std::string::npos) {
      index += signature.bytes;
    }
  }
  // Runtimes that check would refuse it, and the name would be spent.
  if (!offered.empty() && index.size() == unsigned_size) {
    return Rejected(bundle.name(), " is signed, but not as ", name.Text(),
                    "; add --sign KEY, or first run `cubinet sign --release ", name.Text(),
                    "` on it");
  }
  CUBINET_RETURN_IF_ERROR(Bundle::View(index, "the release").status());
  return index;
}

}  // namespace cubinet
