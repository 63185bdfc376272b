#pragma once

#include "server/call.h"

namespace cubinet {

inline constexpr const char* kReflectionMethod =
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

// Tells tools such as grpcurl what the service looks like. gRPC has this too, but its handler would
// pass by the CallGuard and the memory budget, and it echoes each request whole.
absl::Status ServeReflection(Call& call);

}  // namespace cubinet
