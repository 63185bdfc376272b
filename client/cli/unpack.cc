#include <iostream>
#include <memory>

#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/runtime/bundle/reader.h"

namespace cubinet {
namespace {

struct UnpackArguments {
  std::string bundle;
  std::string folder = ".";
};

int Unpack(const UnpackArguments& arguments) {
  const absl::StatusOr<Bundle> bundle = Bundle::Open(arguments.bundle);
  if (!bundle.ok()) return FailInput(bundle.status());
  absl::Status written = CreateDirectories(arguments.folder);
  if (!written.ok()) return Fail(written);

  // An id is any text, so it is never a path.
  PlainNames names;
  const absl::Status read = bundle->ForEach([&](const Entry& entry) {
    const std::string name = names.For(entry.id);
    for (const Variant& variant : entry.variants) {
      CUBINET_ASSIGN_OR_RETURN(const std::string code, bundle->ReadCode(variant));
      const std::string path =
          JoinPath(arguments.folder, absl::StrCat(name, ".", variant.TargetName(),
                                                  variant.kernel.assembled ? ".cubin" : ".ptx"));
      written = ReplaceFile(path, code);
      CUBINET_RETURN_IF_ERROR(written);
      std::cout << path << "\t" << entry.id << "\t" << variant.kernel.symbol << "\n";
    }
    return absl::OkStatus();
  });
  if (!written.ok()) return Fail(written);
  return read.ok() ? kExitDone : FailInput(read);
}

}  // namespace

void AddUnpackCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("unpack", "Write a bundle's code as plain cubin and PTX files");
  const auto arguments = std::make_shared<UnpackArguments>();
  command.Option("BUNDLE", "", arguments->bundle, "");
  command.Option("-o,--output", "DIR", arguments->folder, "Where ID.TARGET.cubin goes (here)");
  command.Examples(R"(
  cubinet unpack kernels.bundle -o cubins     prints each file's path, id and symbol)");
  command.Action([arguments] { return Unpack(*arguments); });
}

}  // namespace cubinet
