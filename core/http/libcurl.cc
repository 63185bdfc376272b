#include "core/http/libcurl.h"

#include <dlfcn.h>

#include "core/base/status.h"

namespace cubinet {
namespace {

absl::StatusOr<Libcurl> FindFunctions() {
  Libcurl curl;
#ifdef CUBINET_CURL_IS_LINKED
#define CUBINET_CURL_FIND(name) curl.name = &curl_##name;
#else
  void* library = dlopen("libcurl.so.4", RTLD_NOW);
  if (library == nullptr)
    return absl::FailedPreconditionError(absl::StrCat("HTTP needs libcurl: ", dlerror()));
#define CUBINET_CURL_FIND(name)                                                     \
  curl.name = reinterpret_cast<decltype(curl.name)>(dlsym(library, "curl_" #name)); \
  if (curl.name == nullptr)                                                         \
    return absl::FailedPreconditionError("HTTP needs libcurl 7.85 or later");
#endif
  CUBINET_CURL_FUNCTIONS(CUBINET_CURL_FIND)
#undef CUBINET_CURL_FIND
  // An older one would ignore our list of protocols, and might send a key that it should sign with.
  constexpr unsigned kLeastVersion = CURL_VERSION_BITS(7, 85, 0);
  const curl_version_info_data& info = *curl.version_info(CURLVERSION_FIRST);
  if (info.version_num < kLeastVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("HTTP needs libcurl 7.85 or later, not ", info.version));
  }
  curl.global_init(CURL_GLOBAL_DEFAULT);
  return curl;
}

}  // namespace

absl::StatusOr<const Libcurl*> Libcurl::Open() {
  static const absl::StatusOr<Libcurl> curl = FindFunctions();
  if (!curl.ok()) return curl.status();
  return &*curl;
}

}  // namespace cubinet
