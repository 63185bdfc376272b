#include "server/call.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "core/base/status.h"

namespace cubinet {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::Message;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// A message up to this size is not counted. A chunk of a transfer is one.
constexpr size_t kUncountedBytes = size_t{80} << 10;
// Two bytes can stand for a field that takes this much once it is parsed.
constexpr uint64_t kBytesPerField = 128;
constexpr uint64_t kMaxFields = 1'100'000;
// A message is in memory as it came, as it is parsed, and as a compile holds it.
constexpr uint64_t kCopies = 3;
// A client that moves less than a MiB in this time gives way when others need its memory.
constexpr std::chrono::nanoseconds kTimeForMebibyte = std::chrono::seconds(1);

// Adds up the fields of a message without making them. False if it is malformed or has too many.
bool CountFields(CodedInputStream& input, const Descriptor& type, uint64_t& count) {
  while (const uint32_t tag = input.ReadTag()) {
    const WireFormatLite::WireType kind = WireFormatLite::GetTagWireType(tag);
    ++count;
    if (count > kMaxFields || kind == WireFormatLite::WIRETYPE_START_GROUP) return false;
    const auto* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field == nullptr || field->message_type() == nullptr ||
        kind != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&input, tag)) return false;
      continue;
    }
    // None of our messages can hold one of its own type, so this recursion ends.
    const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
    if (!CountFields(input, *field->message_type(), count)) return false;
    input.PopLimit(outer);
  }
  return true;
}

absl::Status Gone() { return absl::CancelledError("the caller has gone, or has stalled"); }

grpc::ByteBuffer BufferOf(const Message& message) {
  const grpc::Slice slice(message.ByteSizeLong());
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a new slice is ours to fill.
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

}  // namespace

void Call::ForgetMessage() {
  lease_ = nullptr;
  held_bytes_ = 0;
}

absl::Status Call::HoldMore(uint64_t bytes) {
  held_bytes_ += bytes;
  if (held_bytes_ <= kUncountedBytes) return absl::OkStatus();
  // It is all one lease, since one that is larger than the budget is granted only to a caller who
  // holds no other.
  lease_ = nullptr;
  CUBINET_ASSIGN_OR_RETURN(lease_, transfers_.Lease(held_bytes_));
  return absl::OkStatus();
}

bool Call::Watched(const std::function<bool()>& step, const grpc::ByteBuffer& moved) {
  const auto start = Transfers::Clock::now();
  const bool done = transfers_.Watch(step, lag_, [&] { context_.TryCancel(); });
  const auto allowed = kTimeForMebibyte * static_cast<int64_t>(moved.Length()) / (1 << 20);
  lag_ = std::max(lag_ + (Transfers::Clock::now() - start) - allowed, Transfers::Clock::duration());
  return done;
}

bool Call::Read(grpc::ByteBuffer& buffer) {
  const std::function<bool()> read = [&] { return stream_.Read(&buffer); };
  const std::function<void()> cancel = [&] { context_.TryCancel(); };
  return Watched([&] { return transfers_.arrivals().Watch(read, cancel); }, buffer);
}

absl::Status Call::Parse(grpc::ByteBuffer& buffer, Message& message) {
  ForgetMessage();
  if (buffer.Length() > kUncountedBytes) {
    uint64_t fields = 0;
    grpc::ProtoBufferReader reader(&buffer);
    CodedInputStream input(&reader);
    if (!CountFields(input, *message.GetDescriptor(), fields))
      return Rejected("the message is malformed, or has more than ", kMaxFields, " fields");
    CUBINET_RETURN_IF_ERROR(HoldMore(kCopies * buffer.Length() + fields * kBytesPerField));
  }
  grpc::ProtoBufferReader reader(&buffer);
  return message.ParseFromZeroCopyStream(&reader) ? absl::OkStatus()
                                                  : Rejected("the message is malformed");
}

absl::Status Call::ReadRequest(Message& message) {
  grpc::ByteBuffer buffer;
  if (Read(buffer)) return Parse(buffer, message);
  return context_.IsCancelled() ? Gone() : Rejected("the call has no message that can be read");
}

absl::StatusOr<bool> Call::ReadNext(Message& message) {
  grpc::ByteBuffer buffer;
  const bool was_read = Read(buffer);
  if (!was_read && context_.IsCancelled()) return Gone();
  if (!was_read) return false;
  CUBINET_RETURN_IF_ERROR(Parse(buffer, message));
  return true;
}

absl::Status Call::Write(const Message& message) {
  const grpc::ByteBuffer buffer = BufferOf(message);
  const bool written = Watched([&] { return stream_.Write(buffer); }, buffer);
  return written ? absl::OkStatus() : Gone();
}

absl::Status Call::WriteLast(const Message& message) {
  ForgetMessage();
  if (const size_t size = message.ByteSizeLong(); size > kUncountedBytes) {
    CUBINET_ASSIGN_OR_RETURN(const MemoryBudget::Lease lease, transfers_.Lease(2 * size));
    return Write(message);
  }
  // It then goes out in one piece with the call's status.
  stream_.WriteLast(BufferOf(message), {});
  return absl::OkStatus();
}

}  // namespace cubinet
