#include "client/python/fetcher.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <exception>
#include <utility>

namespace cubinet::python {
namespace {

namespace nb = nanobind;

thread_local std::exception_ptr error_of_fetch;

cubinet_status Fetch(void* user, const cubinet_fetch* fetch) {
  // Without an index, a kernel could only be found through a manifest.
  if (fetch->release == nullptr && fetch->digest == nullptr) return CUBINET_NOT_FOUND;
  const nb::gil_scoped_acquire gil;
  try {
    const std::string& mirrors = *static_cast<const std::string*>(user);
    const nb::object ask = nb::module_::import_("cubinet._fetching").attr("ask");
    const auto answer = nb::cast<nb::bytes>(
        fetch->release != nullptr ? ask("index", mirrors, fetch->release, fetch->trusted_keys)
                                  : ask("code", mirrors, fetch->digest, fetch->key));
    const char* bytes = answer.c_str();
    fetch->reply(fetch, bytes + 1, answer.size() - 1);
    return static_cast<cubinet_status>(bytes[0]);
  } catch (const std::exception&) {
    error_of_fetch = std::current_exception();
    return CUBINET_UNAVAILABLE;
  }
}

}  // namespace

cubinet_fetcher CreateFetcher(const std::string& mirrors) {
  return {.struct_size = sizeof(cubinet_fetcher),
          .fetch = Fetch,
          .destroy = [](void* user) { delete static_cast<std::string*>(user); },
          .user = new std::string(mirrors)};
}

void RaiseErrorOfFetch() {
  if (error_of_fetch) std::rethrow_exception(std::exchange(error_of_fetch, nullptr));
}

}  // namespace cubinet::python
