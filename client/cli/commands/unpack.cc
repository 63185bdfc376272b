#include <sys/stat.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <memory>

#include "client/bundle/reader.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

struct UnpackArguments {
  std::string bundle;
  std::string folder = ".";
};

// All kernels of a source have the same code. Past this many copies they get hard links to it, or
// the folder would grow with the square of their number.
constexpr size_t kMaxCopies = 16;

struct Piece {
  std::string path;
  std::string id;
  Variant variant;
};

absl::StatusOr<std::vector<Piece>> PiecesOf(const Bundle& bundle, const std::string& folder) {
  std::vector<Piece> pieces;
  // An id is any text, so it is never a path.
  PlainNames names;
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](const Entry& entry) {
    const std::string name = names.For(entry.id);
    for (const Variant& variant : entry.variants) {
      const char* extension = variant.kernel.assembled ? ".cubin" : ".ptx";
      pieces.push_back({JoinPath(folder, absl::StrCat(name, ".", variant.TargetName(), extension)),
                        entry.id, variant});
    }
    return absl::OkStatus();
  }));
  return pieces;
}

// Those of an earlier run share their content, and each may get another now.
void RemoveHardLink(const std::string& path) {
  struct stat info{};
  if (lstat(path.c_str(), &info) == 0 && info.st_nlink > 1) unlink(path.c_str());
}

bool LinkInPlaceOf(const std::string& path, const std::string& copy) {
  unlink(path.c_str());
  return link(copy.c_str(), path.c_str()) == 0;
}

int Unpack(const UnpackArguments& arguments) {
  const absl::StatusOr<Bundle> bundle = Bundle::Open(arguments.bundle);
  const auto pieces = bundle.ok() ? PiecesOf(*bundle, arguments.folder) : bundle.status();
  if (!pieces.ok()) return FailInput(pieces.status());
  if (const absl::Status made = CreateDirectories(arguments.folder); !made.ok()) return Fail(made);
  for (const Piece& piece : *pieces) {
    if (const absl::Status clash = CheckOutputs({CodeOutput(piece.path)}, {arguments.bundle});
        !clash.ok())
      return FailUsage(clash.message());
  }

  std::map<Digest, std::vector<std::string>> copies;
  for (const auto& [path, id, variant] : *pieces) {
    std::vector<std::string>& earlier = copies[variant.digest];
    if (earlier.size() < kMaxCopies || !LinkInPlaceOf(path, earlier.back())) {
      const absl::StatusOr<std::string> code = bundle->ReadCode(variant);
      if (!code.ok()) return FailInput(code.status());
      RemoveHardLink(path);
      if (const absl::Status written = ReplaceFile(path, *code); !written.ok())
        return Fail(written);
      earlier.push_back(path);
    }
    std::cout << path << "\t" << id << "\t" << variant.kernel.symbol << "\n";
  }
  return kExitDone;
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
