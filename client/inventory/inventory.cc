#include "client/inventory/inventory.h"

#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/inventory/archive.h"
#include "client/inventory/embedded_code.h"
#include "client/inventory/private_names.h"
#include "core/base/compression.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/cubin.h"
#include "core/formats/fatbin.h"
#include "core/formats/kernel_name.h"
#include "core/formats/lto_ir.h"
#include "core/formats/ptx.h"

namespace cubinet {
namespace {

// A library in a wheel in a zip file is three deep.
constexpr int kMaxNesting = 8;
constexpr uint64_t kMaxUnpackedBytes = uint64_t{256} << 30;
constexpr int kFastestCompression = 1;

// What Inventory::format calls these bytes. PTX has no magic number, so it is what remains.
const char* FormatOfContent(absl::string_view bytes) {
  if (LooksLikeCubin(bytes)) return "cubin";
  if (LooksLikeFatbin(bytes)) return "fatbin";
  if (LooksLikeLtoIr(bytes)) return "ltoir";
  if (Bundle::LooksLikeOne(bytes)) return "bundle";
  if (LooksLikeArchive(bytes)) return "archive";
  return LooksLikeHostFile(bytes) ? "host file" : "ptx";
}

bool MayHoldCode(const std::string& path, absl::string_view start) {
  const Format by_name = FormatOfPath(path);
  return absl::string_view(FormatOfContent(start)) != "ptx" || by_name == Format::kPtx ||
         by_name == Format::kCubin || by_name == Format::kFatbin;
}

Part PartOf(Part::Kind kind, size_t module, KernelInfo kernel) {
  StableSymbol stable = WithoutBuildIds(kernel.symbol);
  Part part{kind, module};
  part.stable_name = KernelNameOf(stable.symbol);
  part.id = part.stable_name;
  part.stable_symbol = std::move(stable.symbol);
  part.source = std::move(stable.source);
  part.kernel = std::move(kernel);
  return part;
}

class Collector {
 public:
  Collector(Inventory& inventory, const InventorySettings& settings)
      : inventory_(inventory), settings_(settings) {}

  // Where in the file something is.
  struct Place {
    std::string member;
    int depth = 0;
    bool relocatable = false;
  };

  absl::Status AddFile(absl::string_view bytes, const Place& place) {
    if (LooksLikeFatbin(bytes)) return AddFatbins(bytes, place);
    if (LooksLikeArchive(bytes)) return AddArchive(bytes, place);
    if (LooksLikeHostFile(bytes)) return AddHostFile(bytes, place);
    ++container_;
    if (Bundle::LooksLikeOne(bytes)) {
      CUBINET_ASSIGN_OR_RETURN(KernelFile bundle,
                               KernelFile::Own(std::string(bytes), "its bundle"));
      return AddBundle(std::move(bundle), place);
    }
    FatbinEntry entry{.format = Format::kPtx};
    if (LooksLikeCubin(bytes)) entry.format = Format::kCubin;
    if (LooksLikeLtoIr(bytes)) entry.format = Format::kLtoIr;
    entry.content = entry.format == Format::kPtx
                        ? WithAsciiComments(CleanText("", bytes).value_or(std::string(bytes)))
                        : std::string(bytes);
    return AddModule(entry, place, entry.format == Format::kLtoIr ? "LTO-IR" : "a file");
  }

  absl::Status AddBundle(KernelFile file, const Place& place) {
    // Each module reads its code from the bundle later, so they all keep it open.
    const auto bundle = std::make_shared<const KernelFile>(std::move(file));
    std::map<std::pair<Digest, Target>, size_t> modules;
    return bundle->ForEach([&](const Entry& entry) {
      for (const Variant& variant : entry.variants) {
        const KernelInfo& kernel = variant.kernel;
        if (!IsWanted(kernel.target)) continue;
        const auto [module, is_new] =
            modules.emplace(std::pair(variant.digest, kernel.target), inventory_.modules.size());
        if (is_new) inventory_.modules.push_back(ModuleOf(bundle, entry, variant, place));
        Part& part =
            inventory_.parts.emplace_back(PartOf(Part::Kind::kKernel, module->second, kernel));
        if (entry.id != kernel.symbol && entry.id != KernelNameOf(kernel.symbol)) {
          part.id = entry.id;
          part.given_id = entry.id;
        }
      }
      return absl::OkStatus();
    });
  }

 private:
  bool IsWanted(const Target& target) const {
    return settings_.targets.empty() || settings_.targets.contains(target);
  }

  absl::Status CountUnpacked(uint64_t bytes) {
    unpacked_ += bytes;
    if (unpacked_ <= kMaxUnpackedBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the file unpacks to more than ", kMaxUnpackedBytes >> 30, " GiB"));
  }

  Module ModuleOf(const std::shared_ptr<const KernelFile>& bundle, const Entry& entry,
                  const Variant& variant, const Place& place) const {
    return {.member = place.member,
            .container = container_,
            .format = variant.kernel.assembled ? Format::kCubin : Format::kPtx,
            .target = variant.kernel.target,
            .cuda_version = entry.toolchain.version,
            .digest = variant.digest,
            .size = variant.size,
            .read_code = [bundle, variant, read = settings_.read_code] {
              return read(*bundle, variant);
            }};
  }

  absl::Status AddArchive(absl::string_view bytes, const Place& place) {
    if (place.depth == kMaxNesting) {
      return absl::ResourceExhaustedError(
          absl::StrCat("archives are nested more than ", kMaxNesting, " deep"));
    }
    return ForEachMember(
        bytes, MayHoldCode, [&](const std::string& path, absl::string_view content) {
          CUBINET_RETURN_IF_ERROR(CountUnpacked(content.size()));
          const std::string member = place.member.empty() ? path : place.member + "/" + path;
          const Place inside{member, place.depth + 1};
          absl::Status status = AddFile(content, inside);
          // A limit stops all. Damage to one member does not keep the others from being read.
          if (status.ok() || absl::IsResourceExhausted(status)) return status;
          return AddModule({.content = std::string(content), .damage = status}, inside, "a file");
        });
  }

  absl::Status AddHostFile(absl::string_view bytes, Place place) {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<EmbeddedCode> found, FindEmbeddedCode(bytes));
    for (const EmbeddedCode& code : found) {
      place.relocatable = code.relocatable;
      CUBINET_RETURN_IF_ERROR(AddFile(code.bytes, place));
    }
    return absl::OkStatus();
  }

  absl::Status AddFatbins(absl::string_view bytes, const Place& place) {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<absl::string_view> fatbins, SplitFatbins(bytes));
    for (const absl::string_view fatbin : fatbins) {
      ++container_;
      CUBINET_RETURN_IF_ERROR(ForEachFatbinEntry(fatbin, [&](const FatbinEntry& entry) {
        return AddModule(entry, place, entry.Description());
      }));
    }
    return absl::OkStatus();
  }

  // `entry` lacks a target if it is a file of its own.
  absl::Status AddModule(const FatbinEntry& entry, const Place& place,
                         const std::string& description) {
    CUBINET_RETURN_IF_ERROR(CountUnpacked(entry.content.size()));
    if (entry.target && !IsWanted(*entry.target)) return absl::OkStatus();
    Module module{.member = place.member,
                  .container = container_,
                  .format = entry.format,
                  .target = entry.target,
                  .damage = entry.damage,
                  .relocatable = place.relocatable,
                  .digest = Digest::Of(entry.content),
                  .size = entry.content.size()};
    absl::StatusOr<std::vector<Part>> parts;
    if (module.readable()) parts = ReadParts(entry.content, module);
    if (module.target && !IsWanted(*module.target)) return absl::OkStatus();
    if (parts.ok()) {
      // All modules are held at once, and a library may have gigabytes of code.
      CUBINET_ASSIGN_OR_RETURN(std::string packed, compressor_.Compress(entry.content));
      packed.shrink_to_fit();
      module.read_code = [packed = std::move(packed), size = module.size] {
        return Decompress(packed, size);
      };
      std::ranges::move(*parts, std::back_inserter(inventory_.parts));
    } else {
      if (module.readable()) {
        module.format = Format::kUnspecified;
        module.damage = parts.status();
      }
      module.description = description;
      inventory_.parts.push_back({.kind = Part::Kind::kUnread,
                                  .module = inventory_.modules.size(),
                                  .id = description,
                                  .stable_name = description});
    }
    inventory_.modules.push_back(std::move(module));
    return absl::OkStatus();
  }

  // Also fills in what the code says of `module`.
  static absl::StatusOr<std::vector<KernelInfo>> ReadKernels(const std::string& code,
                                                             Module& module) {
    if (module.format == Format::kPtx) {
      CUBINET_ASSIGN_OR_RETURN(PtxInfo ptx, ReadPtx(code));
      module.target = module.target.value_or(ptx.target);
      return std::move(ptx.kernels);
    }
    CUBINET_ASSIGN_OR_RETURN(CubinInfo cubin, ReadCubin(code));
    module.target = module.target.value_or(cubin.target);
    module.relocatable = cubin.relocatable;
    module.cuda_version = cubin.toolchain_version;
    return std::move(cubin.kernels);
  }

  absl::StatusOr<std::vector<Part>> ReadParts(const std::string& code, Module& module) const {
    CUBINET_ASSIGN_OR_RETURN(std::vector<KernelInfo> kernels, ReadKernels(code, module));
    Fingerprints fingerprints;
    if (settings_.for_comparing) {
      CUBINET_ASSIGN_OR_RETURN(fingerprints, FingerprintsOf(module.format, code));
    }
    const size_t index = inventory_.modules.size();
    std::vector<Part> parts;
    std::set<std::string> names;
    for (KernelInfo& kernel : kernels) {
      kernel.target = module.target.value_or(kernel.target);
      Part& part = parts.emplace_back(PartOf(Part::Kind::kKernel, index, std::move(kernel)));
      names.insert(part.stable_name);
      const auto found = fingerprints.kernels.find(part.kernel.symbol);
      if (found != fingerprints.kernels.end()) part.fingerprint = found->second;
    }
    module.outline = Digest::Of(absl::StrJoin(names, "\n"));
    for (auto& [symbol, fingerprint] : fingerprints.others) {
      Part& part = parts.emplace_back(PartOf(Part::Kind::kOther, index, {.symbol = symbol}));
      part.fingerprint = std::move(fingerprint);
    }
    return parts;
  }

  Inventory& inventory_;
  const InventorySettings& settings_;
  Compressor compressor_{kFastestCompression};
  size_t container_ = 0;
  uint64_t unpacked_ = 0;
};

// Adds what the compile that made this file knew of its kernels, and the code does not say.
void AddKnown(const Artifact& artifact, Inventory& inventory) {
  std::map<std::pair<Target, std::string>, const KernelInfo*> known;
  for (const KernelInfo& kernel : artifact.kernels) known[{kernel.target, kernel.symbol}] = &kernel;
  for (Part& part : inventory.parts) {
    const auto found = known.find({part.kernel.target, part.kernel.symbol});
    if (part.kind != Part::Kind::kKernel || found == known.end()) continue;
    const KernelInfo& kernel = *found->second;
    // A name that the request gave.
    if (kernel.name != part.kernel.name) part.id = kernel.name;
    if (kernel.assembled == part.kernel.assembled) part.kernel = kernel;
    part.kernel.dynamic_shared_bytes = kernel.dynamic_shared_bytes;
  }
}

// Overloads go by their symbols.
void SeparateOverloads(std::vector<Part>& parts) {
  std::map<std::string, std::set<absl::string_view>> symbols;
  for (const Part& part : parts) symbols[part.id].insert(part.stable_symbol);
  for (Part& part : parts) {
    if (part.given_id.empty() && symbols[part.id].size() > 1) part.id = part.stable_symbol;
  }
}

}  // namespace

std::string Module::TargetName() const {
  if (!target) return "any";
  if (format == Format::kLtoIr) return absl::StrReplaceAll(target->Name(), {{"sm_", "lto_"}});
  return format == Format::kPtx ? target->PtxName() : target->Name();
}

absl::StatusOr<Inventory> TakeInventory(absl::string_view bytes, std::string name,
                                        const InventorySettings& settings) {
  Inventory inventory{std::move(name), FormatOfContent(bytes), Digest::Of(bytes), bytes.size()};
  const absl::Status read = Collector(inventory, settings).AddFile(bytes, {});
  if (!read.ok()) return Rejected(inventory.name, ": ", read.message());
  if (inventory.modules.empty() && settings.targets.empty()) {
    return Rejected(inventory.name, ": it holds no fatbin, cubin or other GPU code");
  }
  // A file that is one module has no rest to report.
  const absl::Status damage =
      inventory.modules.empty() ? absl::OkStatus() : inventory.modules[0].damage;
  if (inventory.format == "cubin" && !damage.ok()) return WithContext(damage, inventory.name);
  if (inventory.format == "ptx" && !damage.ok()) {
    return Rejected(inventory.name,
                    ": not a cubin, a fatbin, PTX, a bundle, an object, a library or a wheel");
  }
  const std::optional<Artifact> known =
      settings.find_known ? settings.find_known(inventory.digest) : std::nullopt;
  if (known) AddKnown(*known, inventory);
  SeparateOverloads(inventory.parts);
  return inventory;
}

absl::StatusOr<Inventory> TakeInventory(KernelFile bundle, const InventorySettings& settings) {
  Inventory inventory{bundle.name(), "bundle"};
  const absl::Status read = Collector(inventory, settings).AddBundle(std::move(bundle), {});
  if (!read.ok()) return Rejected(read.message());
  SeparateOverloads(inventory.parts);
  return inventory;
}

}  // namespace cubinet
