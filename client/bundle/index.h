#pragma once

// The parts of a bundle that say what is where, as bytes and back. bundle.fbs gives the format.
// Decoding takes any bytes, and gives DataLoss for those that make no sense.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/bundle/entry.h"

namespace cubinet {

inline constexpr absl::string_view kBundleMagic = "CUBINETB";
inline constexpr uint32_t kBundleFormat = 1;
inline constexpr uint64_t kMaxIndexPartBytes = uint64_t{64} << 20;
inline constexpr uint64_t kMaxCodeBytes = uint64_t{1} << 30;

struct BundleHeader {
  std::array<char, kBundleMagic.size()> magic;
  uint32_t format;
  uint32_t root_size;
  uint64_t code_size;
  uint64_t pages_size;
  Digest root_digest;
};
static_assert(sizeof(BundleHeader) == 64);

struct PageLink {
  std::string first_id;
  Extent frame;
  Digest digest;
};

struct BundleRoot {
  std::vector<PageLink> pages;
  uint64_t entry_count = 0;
  bool incomplete = false;
};

std::string EncodeRoot(const BundleRoot& root);
absl::StatusOr<BundleRoot> DecodeRoot(const std::string& bytes);

std::string EncodePage(std::span<const Entry> entries);
// With `only`, just the entry of that id, if the page has it.
absl::StatusOr<std::vector<Entry>> DecodePage(const std::string& bytes,
                                              std::optional<absl::string_view> only = {});

}  // namespace cubinet
