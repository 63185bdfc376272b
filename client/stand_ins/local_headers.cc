#include "client/stand_ins/local_headers.h"

#include <fcntl.h>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/bundle/code_cache.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/nvcc_options.h"
#include "core/types/file_digest.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

absl::StatusOr<std::string> HeaderList(Session& session, const Digest& digest) {
  absl::StatusOr<std::string> list = ReadCachedCode(session.settings().cache_dir, digest);
  if (list.ok()) return list;
  list = session.server().Fetch(digest, digest);
  if (list.ok()) session.cache().PutCode(digest, *list);
  return list;
}

}  // namespace

std::string CudaHeadersOf(const std::string& nvcc, const std::string& host) {
  const std::string top = ParentOf(ParentOf(RealPath(nvcc).value_or(nvcc)));
  const std::string own = absl::StrCat(
      top, "/targets/", host.starts_with("aarch64") ? "sbsa" : "x86_64", "-linux/include");
  return IsDirectory(own) ? own : JoinPath(top, "include");
}

absl::Status CheckSameHeaders(Session& session, const Digest& list, const std::string& folder) {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, HeaderList(session, list));
  const Fd opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!opened.valid()) return Rejected("the headers of this nvcc are not in ", folder);

  // Reading them all takes far longer than a hit, so the verdict is kept under their stamps.
  KeyBuilder stamps("same-headers/1");
  stamps.Add("host", HostName()).Add("list", list);
  std::vector<std::pair<absl::string_view, std::string>> headers;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    headers.push_back(absl::StrSplit(line, absl::MaxSplits(' ', 1)));
    stamps.Add("stamp", FileStampAt(opened.get(), headers.back().second.c_str()));
  }
  const Digest key = stamps.Finish();
  if (session.cache().GetToolDigest(key) == list) return absl::OkStatus();

  bool settled = true;
  for (const auto& [digest, name] : headers) {
    const std::string path = JoinPath(folder, name);
    if (!IsFile(path)) continue;
    settled = settled && !SettledStamp(path).empty();
    if (DigestOfFile(path).value_or(Digest()).Hex() != digest)
      return Rejected(path, " differs from the toolchain's");
  }
  if (settled) session.cache().PutToolDigest(key, list);
  return absl::OkStatus();
}

std::string HeaderOnlyHere(const Result& result, const std::string& nvcc, const std::string& host) {
  const std::string cuda = CudaHeadersOf(nvcc, host);
  const std::vector<std::string> folders = {cuda, cuda + "/cccl", "/usr/local/include",
                                            "/usr/include", "/usr/include/" + host};
  for (absl::string_view name : result.absent_headers) {
    // libstdc++ always probes for TBB, for the host's parallel algorithms.
    if (!absl::ConsumePrefix(&name, kLastSearchedFolder) || absl::StartsWith(name, "/tbb/"))
      continue;
    for (const std::string& folder : folders) {
      if (IsFile(absl::StrCat(folder, name))) return absl::StrCat(folder, name);
    }
  }
  return "";
}

}  // namespace cubinet
