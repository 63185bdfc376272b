// many_kernels FROM COUNT TO: writes a bundle of COUNT kernels k0, k1, ... without compiling each.
// Kernel N is the kernel `k` of the bundle FROM, with N in place of the constant 0x5eed5eed.

#include <cstring>
#include <iostream>

#include "client/bundle/reader.h"
#include "client/bundle/writer.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

absl::Status Multiply(const std::string& from, uint32_t count, const std::string& to) {
  CUBINET_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::Open(from));
  CUBINET_ASSIGN_OR_RETURN(const std::optional<Entry> model, bundle.Find("k"));
  BundleWriter writer;
  for (uint32_t number = 0; number < count; ++number) {
    Entry entry = model.value();
    entry.id = absl::StrCat("k", number);
    for (Variant& variant : entry.variants) {
      CUBINET_ASSIGN_OR_RETURN(std::string code, bundle.ReadCode(variant));
      std::memcpy(&code.at(code.find("\xed\x5e\xed\x5e")), &number, sizeof number);
      variant.digest = Digest::Of(code);
      variant.key = Digest::Of(variant.digest.bytes());
      variant.code = std::make_shared<const std::string>(std::move(code));
    }
    CUBINET_RETURN_IF_ERROR(writer.Add(std::move(entry)));
  }
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, std::move(writer).Finish());
  return ReplaceFile(to, bytes);
}

}  // namespace
}  // namespace cubinet

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const absl::Status status = cubinet::Multiply(argv[1], std::stoul(argv[2]), argv[3]);
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
