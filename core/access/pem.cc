#include "core/access/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

absl::StatusOr<std::string> ReadPem(const std::string& path, absl::string_view kind) {
  if (path.empty()) return "";
  const absl::StatusOr<std::string> bytes = ReadFile(path, uint64_t{16} << 20);
  if (!bytes.ok()) return Rejected(bytes.status().message());
  std::string text = CleanText(path, *bytes).value_or("");
  if (!absl::StrContains(text, absl::StrCat(kind, "-----")))
    return Rejected(path, " holds no ", kind, " in PEM form");
  if (absl::StrContains(text, "BEGIN ENCRYPTED") || absl::StrContains(text, ",ENCRYPTED"))
    return Rejected(path, " has a pass phrase; `openssl pkey` removes it");
  return text;
}

template <typename T>
std::shared_ptr<T> Parse(const std::string& text, T* (*read)(BIO*, T**, pem_password_cb*, void*),
                         void (*release)(T*)) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                   BIO_free);
  return {read(input.get(), nullptr, nullptr, nullptr), release};
}

bool KeyFits(const TlsFiles& files) {
  const auto certificate = Parse(files.certificate, PEM_read_bio_X509, X509_free);
  const auto key = Parse(files.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  const bool fits = certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1;
  ERR_clear_error();
  return fits;
}

}  // namespace

absl::StatusOr<TlsFiles> TlsFiles::Read(const std::string& authorities_path,
                                        const std::string& certificate_path,
                                        const std::string& key_path) {
  TlsFiles files;
  CUBINET_ASSIGN_OR_RETURN(files.authorities, ReadPem(authorities_path, "CERTIFICATE"));
  CUBINET_ASSIGN_OR_RETURN(files.certificate, ReadPem(certificate_path, "CERTIFICATE"));
  CUBINET_ASSIGN_OR_RETURN(files.key, ReadPem(key_path, "PRIVATE KEY"));
  if (!key_path.empty() && !KeyFits(files))
    return Rejected(key_path, " is not the key of ", certificate_path);
  return files;
}

}  // namespace cubinet
