#pragma once

#include <curl/curl.h>

#include "absl/status/statusor.h"

#define CUBINET_CURL_FUNCTIONS(X) \
  X(version_info)                 \
  X(global_init)                  \
  X(easy_init)                    \
  X(easy_cleanup)                 \
  X(easy_setopt)                  \
  X(easy_getinfo)                 \
  X(easy_strerror)                \
  X(multi_init)                   \
  X(multi_cleanup)                \
  X(multi_setopt)                 \
  X(multi_add_handle)             \
  X(multi_remove_handle)          \
  X(multi_perform)                \
  X(multi_poll)                   \
  X(multi_wakeup)                 \
  X(multi_info_read)              \
  X(slist_append)                 \
  X(slist_free_all)

namespace cubinet {

// The system's libcurl brings 30 other libraries, and to load them takes as long as a cache hit.
// So it is opened at its first use. The portable programs have a copy linked in.
struct Libcurl {
  // FailedPrecondition if the system has none, or too old a one.
  static absl::StatusOr<const Libcurl*> Open();

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here.
#define CUBINET_CURL_MEMBER(name) decltype(&curl_##name) name = nullptr;
  CUBINET_CURL_FUNCTIONS(CUBINET_CURL_MEMBER)
#undef CUBINET_CURL_MEMBER
};

}  // namespace cubinet
