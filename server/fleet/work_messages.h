#pragma once

// Between our own types and the messages of fleet.proto.

#include <vector>

#include "compiler/runners/demand.h"
#include "cubinet/fleet/v1/fleet.pb.h"
#include "server/plans/step_store.h"

namespace cubinet {

fleet::v1::Offer ToMessage(const Demand& demand);
Demand FromMessage(const fleet::v1::Offer& offer);

fleet::v1::Job ToMessage(const Job& job, const JobContext& context);
// Its files have no content. FailedPrecondition if this node's stage has another revision.
absl::StatusOr<Job> FromMessage(const fleet::v1::Job& message);

fleet::v1::Step ToMessage(const ReadyStep& ready);

// All content that the work may read.
std::vector<Digest> ContentFor(const fleet::v1::Job& job);
std::vector<Digest> ContentFor(const ReadyStep& ready);

}  // namespace cubinet
