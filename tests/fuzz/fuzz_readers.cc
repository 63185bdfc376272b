#include "tests/fuzz/fuzz_readers.h"

#include <cstdlib>

#include "client/bundle/choose.h"
#include "client/bundle/kernel_file.h"
#include "core/formats/npy.h"
#include "tests/client/bundle/sample_entries.h"

namespace cubinet {
namespace {

std::string Changed(std::string sound, const std::string& changes) {
  for (size_t i = 0; i < std::min(sound.size(), changes.size()); ++i) sound[i] ^= changes[i];
  return sound;
}

bool IsAllowed(const absl::Status& status) {
  return status.ok() || absl::IsDataLoss(status) || absl::IsInvalidArgument(status) ||
         absl::IsFailedPrecondition(status) || absl::IsNotFound(status);
}

absl::Status Use(const KernelFile& kernel_file, const Entry& entry) {
  const auto variant = ChooseVariant(entry, {90, 13000}, /*allow_ptx=*/true);
  return variant.ok() ? kernel_file.ReadCode(**variant).status() : variant.status();
}

}  // namespace

bool ReadersAnswerSanely(const std::string& bytes) {
  static const std::string sound = BundleOf({SampleEntry("k", "90+PTX", {{"op", "gemm"}})});
  static const KernelFile sound_file = *KernelFile::Own(sound, "sound");
  static const std::string page = EncodePage(std::array{**sound_file.Find("k")});
  static const std::string root = EncodeRoot({{{"a"}, {"b"}}, 2});

  const auto entries = DecodePage(Changed(page, bytes));
  const absl::StatusOr<KernelFile> kernel_file = KernelFile::Own(bytes, "fuzzed");
  return IsAllowed(entries.ok() && !entries->empty() ? Use(sound_file, entries->front())
                                                     : entries.status()) &&
         IsAllowed(kernel_file.ok() ? kernel_file->ForEach([&](const Entry& entry) {
           return Use(*kernel_file, entry);
         })
                                    : kernel_file.status()) &&
         IsAllowed(DecodeRoot(Changed(root, bytes)).status()) && IsAllowed(ReadNpy(bytes).status());
}

}  // namespace cubinet

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (!cubinet::ReadersAnswerSanely({data, size})) std::abort();
  return 0;
}
