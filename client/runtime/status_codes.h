#pragma once

#include "absl/status/status.h"
#include "cubinet/runtime_c.h"

namespace cubinet {

// An error of the driver has this code.
inline constexpr absl::StatusCode kDriverErrorCode = absl::StatusCode::kAborted;

inline cubinet_status ToRuntimeCode(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kOk:
      return CUBINET_OK;
    case kInvalidArgument:
    case kOutOfRange:
      return CUBINET_INVALID_ARGUMENT;
    case kNotFound:
      return CUBINET_NOT_FOUND;
    case kFailedPrecondition:
      return CUBINET_INCOMPATIBLE;
    case kDataLoss:
      return CUBINET_DAMAGED;
    case kUnavailable:
    case kDeadlineExceeded:
    case kCancelled:
      return CUBINET_UNAVAILABLE;
    case kUnauthenticated:
      return CUBINET_UNTRUSTED;
    case kDriverErrorCode:
      return CUBINET_DRIVER_ERROR;
    default:
      return CUBINET_INTERNAL_ERROR;
  }
}

inline absl::StatusCode FromRuntimeCode(cubinet_status status) {
  using enum absl::StatusCode;
  for (const absl::StatusCode code :
       {kOk, kInvalidArgument, kNotFound, kFailedPrecondition, kDataLoss, kUnavailable,
        kUnauthenticated, kDriverErrorCode}) {
    if (ToRuntimeCode(code) == status) return code;
  }
  return kInternal;
}

}  // namespace cubinet
