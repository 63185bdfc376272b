#pragma once

#include <dlfcn.h>

#include <string>

#include "absl/status/statusor.h"
#include "core/base/status.h"

namespace cubinet {

// One of NVIDIA's libraries, loaded by its full path for the life of the process. We declare the
// few functions that we call, so that building Cubinet needs no CUDA header.
class Library {
 public:
  static absl::StatusOr<Library> Load(const absl::StatusOr<std::string>& path) {
    if (!path.ok()) return path.status();
    void* handle = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) return absl::FailedPreconditionError(dlerror());
    return Library(handle);
  }

  static constexpr int kNoSuchFunction = -1;

  // Calls a function that returns a status code.
  template <typename... Arguments>
  int Call(const std::string& name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name.c_str()));
    return function == nullptr ? kNoSuchFunction : function(arguments...);
  }

  // The same, for a call that no input should make fail.
  template <typename... Arguments>
  absl::Status Require(const std::string& name, Arguments... arguments) const {
    const int code = Call(name, arguments...);
    if (code == 0) return absl::OkStatus();
    return absl::InternalError(absl::StrCat(name, " failed with code ", code));
  }

  // Calls `size_function(handle, &size)` and then `function(handle, buffer)`.
  absl::StatusOr<std::string> Fetch(const std::string& size_function, const std::string& function,
                                    void* handle) const {
    size_t size = 0;
    CUBINET_RETURN_IF_ERROR(Require(size_function, handle, &size));
    std::string bytes(size, '\0');
    if (size != 0) CUBINET_RETURN_IF_ERROR(Require(function, handle, bytes.data()));
    return bytes;
  }

  // For text from a pair of functions called NAMESize and NAME.
  absl::StatusOr<std::string> FetchText(const std::string& function, void* handle) const {
    CUBINET_ASSIGN_OR_RETURN(const std::string bytes, Fetch(function + "Size", function, handle));
    return bytes.substr(0, bytes.find('\0'));
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace cubinet
