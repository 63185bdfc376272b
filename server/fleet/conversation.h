#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"
#include "cubinet/fleet/v1/fleet.pb.h"

namespace cubinet {

using FleetMessage = fleet::v1::Message;

// Either end of one call of TakeWork, which fleet.proto describes.
struct Conversation {
  // The next message that is not empty. An error unless it is of that kind.
  absl::StatusOr<FleetMessage> Expect(FleetMessage::BodyCase kind) const;

  absl::Status SendContent(absl::string_view content) const;
  // DataLoss unless it has that digest.
  absl::StatusOr<std::string> ReceiveContent(const Digest& digest) const;

  std::function<absl::Status(const FleetMessage&)> write;
  // Gives an error once the other side has ended.
  std::function<absl::StatusOr<FleetMessage>()> read;
};

}  // namespace cubinet
