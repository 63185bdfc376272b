#pragma once

#include "client/bundle/writer.h"

namespace cubinet {

// With a variant for each target, whose code is "ID for TARGET" and no real kernel.
inline Entry SampleEntry(const std::string& id, const char* targets = "sm_90", Tags tags = {}) {
  Entry entry{.id = id,
              .tags = std::move(tags),
              .source = "k.cu",
              .options = {"fast_math=true"},
              .toolchain = {.name = "cuda-13.0", .version = "13.0.88"}};
  const TargetList list = *TargetList::Parse(targets);
  for (const bool assembled : {true, false}) {
    for (const Target& target : assembled ? list.cubins : list.ptx) {
      Variant variant{{.name = id,
                       .symbol = id,
                       .target = target,
                       .params = {{0, 8, 8, Parameter::Kind::kPointer, "float*"}},
                       .assembled = assembled,
                       .registers = 32,
                       .spill_bytes = 4,
                       .required_block = {{32, 2, 1}},
                       .grid_counts_clusters = true}};
      variant.code = std::make_shared<const std::string>(id + " for " + variant.TargetName());
      variant.digest = Digest::Of(*variant.code);
      variant.size = variant.code->size();
      entry.variants.push_back(std::move(variant));
    }
  }
  return entry;
}

inline Entry WithoutCode(Entry entry) {
  for (Variant& variant : entry.variants) variant.code = nullptr;
  return entry;
}

inline std::string BundleOf(const std::vector<Entry>& entries) {
  BundleWriter writer;
  for (const Entry& entry : entries) writer.Add(entry).IgnoreError();
  return std::move(writer).Finish().value();
}

}  // namespace cubinet
