// Asks a server to compile one small source, again and again, and prints each call's seconds.
//   time_calls ADDRESS SOURCE CLIENTS CALLS PAUSE_MICROSECONDS

#include <absl/strings/str_join.h>
#include <absl/synchronization/mutex.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <chrono>
#include <iostream>
#include <thread>

#include "cubinet/v1/service.grpc.pb.h"

namespace {

using Clock = std::chrono::steady_clock;
using Stub = cubinet::v1::Cubinet::Stub;

double Since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Gives the size of the code, or 0.
size_t Call(Stub& stub, const cubinet::v1::CompileRequest& request) {
  grpc::ClientContext context;
  context.set_wait_for_ready(true);
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  cubinet::v1::CompileResponse response;
  return stub.Compile(&context, request, &response).ok()
             ? response.result().artifact().content().size()
             : 0;
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (argc != 6) return 2;
  cubinet::v1::CompileRequest request;
  request.mutable_request()->add_targets("sm_90a");
  cubinet::v1::File& source = *request.mutable_request()->add_sources();
  source.set_path("k.cu");
  source.set_content(argv[2]);

  grpc::ChannelArguments own_connection;
  own_connection.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::vector<std::unique_ptr<Stub>> stubs(std::stoul(argv[3]));
  size_t bytes = 0;
  for (std::unique_ptr<Stub>& stub : stubs) {
    stub = cubinet::v1::Cubinet::NewStub(
        grpc::CreateCustomChannel(argv[1], grpc::InsecureChannelCredentials(), own_connection));
    bytes = Call(*stub, request);
  }

  std::vector<double> times(std::stoul(argv[4]));
  const std::chrono::microseconds pause(std::stoul(argv[5]));
  std::atomic<size_t> next = 0;
  std::atomic<bool> good = bytes != 0;
  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> clients(stubs.size());
  for (size_t i = 0; i < clients.size(); ++i) {
    clients[i] = std::jthread([&, i] {
      for (size_t call = next++; call < times.size(); call = next++) {
        std::this_thread::sleep_for(pause);
        const Clock::time_point before = Clock::now();
        if (Call(*stubs[i], request) != bytes) good = false;
        times[call] = Since(before);
      }
    });
  }
  clients.clear();
  std::cout << R"({"bytes":)" << bytes << R"(,"seconds":)" << Since(start) << R"(,"calls":[)"
            << absl::StrJoin(times, ",") << "]}\n";
  return good ? 0 : 1;
}
