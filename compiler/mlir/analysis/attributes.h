#pragma once

// The attributes in which our passes leave facts for each other, and the one that users write.
namespace cubinet {

// On a kernel: the bytes of dynamic shared memory that it needs.
inline constexpr const char* kDynamicSharedAttribute = "cubinet.dynamic_shared_bytes";
// On a kernel: it also uses that memory to an extent that no constant gives.
inline constexpr const char* kOpenEndedAttribute = "cubinet.open_ended";
// On a gpu.module: the alignment that the start of that memory needs.
inline constexpr const char* kSharedAlignmentAttribute = "cubinet.shared_alignment";
// The user's marking of an operation that one elected thread is to run.
inline constexpr const char* kElectAttribute = "cubinet.elect";

}  // namespace cubinet
