#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include <vector>

#include "absl/status/statusor.h"
#include "core/access/grants.h"
#include "server/transfers.h"

namespace google::protobuf {
class Message;
}

namespace cubinet {

// One call of a caller who was admitted. What it reads and writes counts against the server's
// memory for transfers.
class Call {
 public:
  using Stream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

  // All must outlive this.
  Call(grpc::ServerContext& context, Stream& stream, const Grant& grant, Transfers& transfers)
      : context_(context), stream_(stream), grant_(grant), transfers_(transfers) {}

  const grpc::ServerContext& context() const { return context_; }
  const Grant& grant() const { return grant_; }

  // The only message of a call.
  absl::Status ReadRequest(google::protobuf::Message& message);
  // One of many. False after the last.
  absl::StatusOr<bool> ReadNext(google::protobuf::Message& message);
  // The last message no longer counts, for a caller who has counted its content itself.
  void ForgetMessage();
  // Counts more memory until the call answers. Busy if there is no room.
  absl::Status HoldMore(uint64_t bytes);

  absl::Status Write(const google::protobuf::Message& message);
  absl::Status WriteLast(const google::protobuf::Message& message);

 private:
  // Runs a step that waits for the client, to read or write `moved`.
  bool Watched(const std::function<bool()>& step, const grpc::ByteBuffer& moved);
  bool Read(grpc::ByteBuffer& buffer);
  absl::Status Parse(grpc::ByteBuffer& buffer, google::protobuf::Message& message);

  grpc::ServerContext& context_;
  Stream& stream_;
  const Grant& grant_;
  Transfers& transfers_;
  // For the message that was read last.
  MemoryBudget::Lease lease_;
  uint64_t held_bytes_ = 0;
  // How far the client has fallen behind the least rate that is expected of it.
  Transfers::Clock::duration lag_{0};
};

}  // namespace cubinet
