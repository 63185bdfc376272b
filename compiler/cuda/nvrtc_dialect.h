#pragma once

// Sources that were written for NVRTC take two liberties for which nvcc refuses them. They leave
// __device__ off their functions, and they define types such as int64_t, which nvcc has from the
// host's headers. NVRTC could compile them, but without those headers' layouts, macros and
// overloads.

#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

// Rewrites preprocessed text so that nvcc's front end grants both. Functions without an execution
// space become __host__ __device__, in the user's files and in the standard headers of plain values
// such as tuples. A user's typedef whose name the system has taken is renamed, which no symbol
// shows. GCC's builtins that count bits become functions that the device can call too.
//
// It reads declarations by their shape alone. Where it misreads one, the compiler refuses the text.
std::string AllowNvrtcDialect(absl::string_view preprocessed);

// Libraries silence nvcc's warning of a host call in templates that take a user's functor, and nvcc
// then drops the call of one that lacks __device__. This undoes that, and is true if there was any.
bool UnsilenceHostCalls(std::string& preprocessed);

}  // namespace cubinet
