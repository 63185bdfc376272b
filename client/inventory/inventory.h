#pragma once

// All the GPU code in a file from anywhere: a cubin, PTX, LTO-IR, fatbins, a bundle, an object, a
// library, a program, or a wheel of those.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/bundle/kernel_file.h"
#include "client/inventory/fingerprint.h"

namespace cubinet {

// A cubin, a PTX text, or another entry of a fatbin.
struct Module {
  // Whether its kernels could be read.
  bool readable() const { return format == Format::kCubin || format == Format::kPtx; }
  // "sm_90a", "compute_90" or "lto_90". "any" if it does not say.
  std::string TargetName() const;

  // Its file's path in the archive, as "pkg/libops.a/gemm.o". Empty outside archives.
  std::string member;
  // The modules of one fatbin share this number.
  size_t container = 0;
  // kUnspecified if it is damaged, or of a kind that is not known.
  Format format = Format::kUnspecified;
  std::optional<Target> target;
  // Of one that is not readable: "LTO-IR for sm_90".
  std::string description;
  absl::Status damage;
  bool relocatable = false;
  // Of the tool that wrote a cubin, if it left a note.
  std::string cuda_version;
  Digest digest;
  uint64_t size = 0;
  // Stands for the set of its kernels' names.
  Digest outline;
  // Of a readable one. Thread-safe.
  std::function<absl::StatusOr<std::string>()> read_code;
};

// What a comparison takes as one.
struct Part {
  enum class Kind : uint8_t {
    kKernel,
    // A function or variable that no kernel of its module uses.
    kOther,
    // A whole module that is not readable.
    kUnread,
  };

  Kind kind = Kind::kKernel;
  // An index of the inventory's modules.
  size_t module = 0;
  // What to call it.
  std::string id;
  // The id that a manifest gave it, if any.
  std::string given_id;
  // Its symbol and its demangled name, without the ids that differ from build to build; and the
  // source that those ids named.
  std::string stable_symbol;
  std::string stable_name;
  std::string source;
  // Of a kOther, only the symbol is set.
  KernelInfo kernel;
  // Unset in a bundle, whose code is not read until it is needed.
  std::optional<Fingerprint> fingerprint;
};

struct Inventory {
  std::string name;
  // "cubin", "ptx", "ltoir", "fatbin", "bundle", "host file" or "archive".
  std::string format;
  // Of the whole file. Not set for a bundle.
  Digest digest;
  uint64_t size = 0;
  // Both in the file's order.
  std::vector<Module> modules;
  std::vector<Part> parts;
};

struct InventorySettings {
  // Whether to take fingerprints, and to list the parts of the kind kOther.
  bool for_comparing = false;
  // Code for other targets is left out. Empty for all.
  std::set<Target> targets;
  // What is known of a file with this digest beyond its bytes, such as its kernels' spills.
  std::function<std::optional<Artifact>(const Digest&)> find_known;
  // Gets a bundle's code, which an index does not hold.
  std::function<absl::StatusOr<std::string>(const KernelFile&, const Variant&)> read_code =
      &KernelFile::ReadCode;
};

// Takes any bytes. A damaged entry becomes a module that says so. InvalidArgument if there is no
// GPU code, or if damage hides where it is. Code is kept compressed.
absl::StatusOr<Inventory> TakeInventory(absl::string_view bytes, std::string name,
                                        const InventorySettings& settings);
absl::StatusOr<Inventory> TakeInventory(KernelFile bundle, const InventorySettings& settings);

}  // namespace cubinet
