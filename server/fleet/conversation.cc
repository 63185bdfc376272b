#include "server/fleet/conversation.h"

#include "core/base/files.h"
#include "core/base/status.h"
#include "proto/grpc_status.h"

namespace cubinet {

absl::StatusOr<FleetMessage> Conversation::Expect(FleetMessage::BodyCase kind) const {
  while (true) {
    CUBINET_ASSIGN_OR_RETURN(FleetMessage message, read());
    if (message.body_case() == kind) return message;
    if (message.body_case() != FleetMessage::BODY_NOT_SET)
      return Rejected("the other node has sent a message out of turn");
  }
}

absl::Status Conversation::SendContent(absl::string_view content) const {
  do {
    const absl::string_view piece = content.substr(0, kChunkBytes);
    content.remove_prefix(piece.size());
    FleetMessage message;
    message.mutable_piece()->set_bytes(std::string(piece));
    message.mutable_piece()->set_is_last(content.empty());
    CUBINET_RETURN_IF_ERROR(write(message));
  } while (!content.empty());
  return absl::OkStatus();
}

absl::StatusOr<std::string> Conversation::ReceiveContent(const Digest& digest) const {
  std::string content;
  while (content.size() <= kMaxFileBytes) {
    CUBINET_ASSIGN_OR_RETURN(const FleetMessage message, Expect(FleetMessage::kPiece));
    content += message.piece().bytes();
    if (message.piece().is_last()) break;
  }
  if (Digest::Of(content) == digest) return content;
  return absl::DataLossError("content from another node does not match its digest");
}

}  // namespace cubinet
