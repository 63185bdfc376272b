#include "client/runtime/tensor_map.h"

#include <algorithm>

#include "client/runtime/gpu.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr uint32_t kMaxRank = 5;
constexpr uint64_t kAlignment = 16;
// The driver's rule, which a CUtensorMap of CUDA 12 meets too.
constexpr uint64_t kMapAlignment = 64;
constexpr uint64_t kMaxExtent = uint64_t{1} << 32;
constexpr uint64_t kStrideLimit = uint64_t{1} << 40;
constexpr uint32_t kMaxBox = 256;
// By cubinet_element; 0 for a value that it lacks.
constexpr std::array<uint32_t, 12> kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 0, 4};

using Strides = std::array<uint64_t, kMaxRank>;

// The driver numbers these choices in this order.
absl::StatusOr<int> Choice(const char* field, uint32_t value,
                           const std::array<uint32_t, 4>& allowed) {
  const auto* found = std::ranges::find(allowed, value);
  if (found != allowed.end()) return static_cast<int>(found - allowed.begin());
  return Rejected(field, " is ", value, ", and must be 0, ", allowed[1], ", ", allowed[2], " or ",
                  allowed[3]);
}

absl::StatusOr<Strides> CheckAxes(const cubinet_tensor_layout& layout, uint64_t element_bytes) {
  if (layout.rank == 0 || layout.rank > kMaxRank) {
    return Rejected("rank is ", layout.rank, ", and must be from 1 to ", kMaxRank);
  }
  const bool has_gaps = std::any_of(layout.strides, layout.strides + layout.rank,
                                    [](uint64_t stride) { return stride != 0; });
  Strides strides{};
  uint64_t packed = element_bytes;
  for (uint32_t axis = 0; axis < layout.rank; ++axis) {
    const uint64_t extent = layout.shape[axis];
    const uint64_t stride = strides[axis] =
        layout.strides[axis] != 0 || (has_gaps && axis > 0) ? layout.strides[axis] : packed;
    if (extent == 0 || extent > kMaxExtent) {
      return Rejected("shape[", axis, "] is ", extent, ", and must be from 1 to ", kMaxExtent);
    }
    if (layout.box[axis] == 0 || layout.box[axis] > kMaxBox) {
      return Rejected("box[", axis, "] is ", layout.box[axis], ", and must be from 1 to ", kMaxBox);
    }
    if (extent == 1) {
      // No step is taken along this axis, so frameworks give it any stride. The driver checks it.
      const uint64_t aligned = (packed + kAlignment - 1) / kAlignment * kAlignment;
      strides[axis] = axis == 0 ? element_bytes : std::min(aligned, kStrideLimit - kAlignment);
      continue;
    }
    if (axis == 0 && stride != element_bytes) {
      return Rejected("strides[0] is ", stride, ", and must be the element's ", element_bytes,
                      " bytes");
    }
    if (axis > 0 && (stride == 0 || stride % kAlignment != 0 || stride >= kStrideLimit)) {
      return Rejected("strides[", axis, "] is ", stride, " bytes, and must be a multiple of ",
                      kAlignment, " above 0 and below ", kStrideLimit);
    }
    packed = extent > kStrideLimit / stride ? kStrideLimit : stride * extent;
  }
  return strides;
}

absl::Status CheckAlignment(const cubinet_tensor_layout& layout, uint64_t element_bytes,
                            const cubinet_tensor_map* map) {
  const auto address = reinterpret_cast<uintptr_t>(layout.address);
  if (address == 0 || address % kAlignment != 0) {
    return Rejected("address is 0x", absl::Hex(address), ", and must be a multiple of ", kAlignment,
                    " other than 0");
  }
  if (reinterpret_cast<uintptr_t>(map) % kMapAlignment != 0) {
    return Rejected("the map itself must be aligned to ", kMapAlignment, " bytes");
  }
  const uint64_t row = layout.box[0] * element_bytes;
  if (row % kAlignment != 0) {
    return Rejected("box[0] spans ", row, " bytes, and must span a multiple of ", kAlignment);
  }
  if (layout.swizzle_bytes != 0 && row > layout.swizzle_bytes) {
    return Rejected("box[0] spans ", row, " bytes, and swizzle_bytes allows ",
                    layout.swizzle_bytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CreateTensorMap(const cubinet_tensor_layout& layout, cubinet_tensor_map* map) {
  const uint64_t element_bytes =
      layout.element < kElementBytes.size() ? kElementBytes[layout.element] : 0;
  if (element_bytes == 0)
    return Rejected("element is ", layout.element, ", which is no cubinet_element");
  if (layout.fill_with_nan != 0 && layout.element < CUBINET_F16) {
    return Rejected("fill_with_nan is set, and the elements are integers");
  }
  CUBINET_ASSIGN_OR_RETURN(const Strides strides, CheckAxes(layout, element_bytes));
  CUBINET_ASSIGN_OR_RETURN(const int swizzle,
                           Choice("swizzle_bytes", layout.swizzle_bytes, {0, 32, 64, 128}));
  CUBINET_ASSIGN_OR_RETURN(
      const int promotion,
      Choice("l2_promotion_bytes", layout.l2_promotion_bytes, {0, 64, 128, 256}));
  CUBINET_RETURN_IF_ERROR(CheckAlignment(layout, element_bytes, map));

  CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  const std::array<uint32_t, kMaxRank> steps = {1, 1, 1, 1, 1};
  const auto encode = [&] {
    return driver->encode_tensor_map(map, static_cast<int>(layout.element), layout.rank,
                                     layout.address, layout.shape, &strides[1], layout.box,
                                     steps.data(), 0, swizzle, promotion,
                                     layout.fill_with_nan != 0 ? 1 : 0);
  };
  // Maps are often made for each launch, so the GPU is looked at only after a failure.
  if (encode() == 0) return absl::OkStatus();
  CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
  if (gpu.device.capability < 90) {
    return absl::FailedPreconditionError("it needs compute capability 9.0, and this GPU has " +
                                         gpu.device.Name());
  }
  return driver->Check(encode(), "encode it");
}

}  // namespace cubinet
