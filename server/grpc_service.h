#pragma once

#include <memory>

#include "server/call_guard.h"
#include "server/node.h"

namespace grpc {
class Service;
}

namespace cubinet {

// Each handler passes the guard, converts, calls `node`, and converts back.
std::unique_ptr<grpc::Service> CreateGrpcService(Node& node, CallGuard& guard);

}  // namespace cubinet
