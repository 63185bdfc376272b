#include "client/launcher/tool_parts.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include "absl/strings/str_split.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/types/file_digest.h"

namespace cubinet {
namespace {

template <typename T>
bool ReadAt(const Fd& file, uint64_t offset, T& value) {
  return pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

}  // namespace

std::string LoaderOf(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  if (!ReadAt(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return "";
  Elf64_Phdr segment{};
  for (size_t i = 0;
       i < header.e_phnum && ReadAt(file, header.e_phoff + i * sizeof segment, segment); ++i) {
    if (segment.p_type != PT_INTERP) continue;
    std::array<char, PATH_MAX> loader{};
    const ssize_t size =
        pread(file.get(), loader.data(), loader.size() - 1, static_cast<off_t>(segment.p_offset));
    return size > 0 ? loader.data() : "";
  }
  return "";
}

absl::StatusOr<CommandWords> ListLibraries(const std::string& loader, const std::string& path,
                                           const Variables& variables) {
  CUBINET_ASSIGN_OR_RETURN(
      const Printed listed,
      RunProgram({loader, "--list", RealPath(path).value_or(path)}, variables));
  if (listed.status != 0) return CannotServe("a tool lacks a library", path);
  CommandWords libraries;
  // Each line reads "NAME => PATH (ADDRESS)".
  for (const absl::string_view line : absl::StrSplit(listed.out, '\n')) {
    const std::vector<absl::string_view> sides = absl::StrSplit(line, absl::MaxSplits(" => ", 1));
    if (sides.size() == 2) libraries.emplace_back(sides[1].substr(0, sides[1].rfind(" (")));
  }
  return libraries;
}

Digest DigestOfTool(const ClientCache& cache, const std::string& path) {
  const std::string stamp = SettledStamp(path);
  const Digest key = Digest::Of(absl::StrCat(HostName(), " ", stamp));
  if (const auto known = stamp.empty() ? std::nullopt : cache.GetToolDigest(key)) return *known;
  const absl::StatusOr<Digest> digest = DigestOfFile(path);
  if (digest.ok() && !stamp.empty() && FileStamp(path) == stamp) cache.PutToolDigest(key, *digest);
  return digest.value_or(Digest());
}

absl::StatusOr<ToolParts> ToolParts::Of(const std::string& name, const std::string& path,
                                        const Variables& variables, const ClientCache& cache) {
  const std::string loader = LoaderOf(path);
  if (loader.empty()) return CannotServe("a tool is a script, or is linked statically", path);
  ToolParts parts{.paths = {loader, path}};
  // What a user preloads into every program, such as fakeroot, is no part of a compiler.
  Variables plain = variables;
  plain.erase("LD_PRELOAD");
  CUBINET_ASSIGN_OR_RETURN(CommandWords libraries, ListLibraries(loader, path, plain));
  for (std::string& library : libraries) {
    if (FileStamp(library) != FileStamp(loader)) parts.paths.push_back(std::move(library));
  }
  parts.tool.set_name(name);
  for (const std::string& file : parts.paths) {
    const Digest digest = DigestOfTool(cache, file);
    if (digest == Digest()) return CannotServe("a tool cannot be read", file);
    parts.tool.add_files(std::string(digest.bytes()));
  }
  return parts;
}

}  // namespace cubinet
