#include "server/health.h"

#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "cubinet/health.pb.h"
#include "proto/retry_after.h"

namespace cubinet {
namespace {

// Each call has a thread, and callers without a token must not take those that others need.
constexpr int kMaxCalls = 256;
constexpr std::chrono::milliseconds kWatchInterval{250};

health::Response::State StateOf(const std::string& service, Node& node) {
  const auto state = [](bool is_well) {
    return is_well ? health::Response::SERVING : health::Response::NOT_SERVING;
  };
  if (service.empty() || service == "cubinet.v1.Cubinet")
    return state(node.compiles().CheckSandbox().ok());
  if (service != "cubinet.v1.Store") return health::Response::NO_SUCH_SERVICE;
  // The server as a whole still serves while its disk refuses writes.
  return state(node.cache().store().Problem().empty());
}

}  // namespace

absl::Status Health::Serve(Call& call, bool watches) {
  const int others = calls_.fetch_add(1);
  const absl::Cleanup leave = [&] { --calls_; };
  if (others >= kMaxCalls) return Busy("too many health checks are open", kWatchInterval);
  health::Request request;
  CUBINET_RETURN_IF_ERROR(
      turns_.Read([&] { return call.ReadRequest(request); }, [&] { call.context().TryCancel(); }));

  health::Response response;
  if (!watches) {
    response.set_state(StateOf(request.service(), node_));
    if (response.state() == health::Response::NO_SUCH_SERVICE)
      return absl::NotFoundError("there is no such service");
    return call.WriteLast(response);
  }
  // A watch goes on for long, so it must not hold the memory of a large request.
  if (request.ByteSizeLong() > 1024) return Rejected("no service has so long a name");
  while (!call.context().IsCancelled()) {
    if (const auto state = StateOf(request.service(), node_); state != response.state()) {
      response.set_state(state);
      CUBINET_RETURN_IF_ERROR(call.Write(response));
    }
    std::this_thread::sleep_for(kWatchInterval);
  }
  return absl::CancelledError("the caller has gone");
}

}  // namespace cubinet
