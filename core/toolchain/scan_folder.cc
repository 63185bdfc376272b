#include "core/toolchain/scan_folder.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"
#include "core/request/stage_table.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

constexpr size_t kMaxHeaders = 50000;
// The first release whose NVRTC can be made repeatable (--frandom-seed, --no-cache).
constexpr int kOldestRelease = 129;

struct Found {
  ToolchainFiles files;
  // Each file's name by the path at which it was found, links unresolved.
  std::map<std::string, std::string> names;
  // "13.0" by file name, for the files that say which release they are from.
  std::map<std::string, std::string> releases;
};

// The digits and dots that follow the first `marker` that has any.
std::string NumberAfter(absl::string_view text, absl::string_view marker) {
  while (const void* at = memmem(text.data(), text.size(), marker.data(), marker.size())) {
    text.remove_prefix(static_cast<const char*>(at) - text.data() + marker.size());
    text = absl::StripLeadingAsciiWhitespace(text);
    const absl::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
    if (!number.empty()) return std::string(number);
  }
  return "";
}

// 90 for "9.0"; 0 for anything but two numbers.
int Tenths(absl::string_view version) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(version, '.');
  int major = 0;
  int minor = 0;
  const bool ok = absl::SimpleAtoi(parts.first, &major) && absl::SimpleAtoi(parts.second, &minor);
  return ok && major < 1000 ? major * 10 + std::min(minor, 9) : 0;
}

std::string ReleaseOf(const std::string& name, absl::string_view content) {
  if (absl::StartsWith(name, kNvrtcBuiltinsFile)) return NumberAfter(name, ".so.");
  if (name == "include/cuda_runtime_api.h") {
    int version = 0;
    if (!absl::SimpleAtoi(NumberAfter(content, "#define CUDART_VERSION"), &version)) return "";
    return absl::StrCat(version / 1000, ".", version % 1000 / 10);
  }
  // A newer nvdisasm reads older code, and some releases have none of their own.
  if (name == kNvdisasmFile || absl::StartsWith(name, kHeaderFolder)) return "";
  return NumberAfter(content, "Cuda compilation tools, release");
}

absl::Status AddFile(const std::string& name, const std::string& path, Found& found) {
  CUBINET_ASSIGN_OR_RETURN(const std::string real, RealPath(path));
  const auto earlier = found.files.find(name);
  found.names[path] = name;
  if (earlier != found.files.end() && earlier->second.path == real) return absl::OkStatus();
  const std::string stamp = FileStamp(real);
  CUBINET_ASSIGN_OR_RETURN(const std::string content, ReadFile(real));
  const ToolchainFile file{real, Digest::Of(content), stamp};
  if (earlier != found.files.end()) {
    if (earlier->second.digest == file.digest) return absl::OkStatus();
    return Rejected("mixed install: ", path, " differs from ", earlier->second.path);
  }
  found.files[name] = file;
  if (std::string release = ReleaseOf(name, content); !release.empty()) {
    found.releases[name] = std::move(release);
  }
  return absl::OkStatus();
}

// A library is taken under the name that the loader knows: libnvrtc.so.13, and with two numbers
// libnvrtc-builtins.so.13.0.
bool IsWantedLibrary(const std::string& name) {
  return std::ranges::any_of(
      std::array{kNvrtcFile, kNvrtcBuiltinsFile, kJitLinkFile, kFatbinFile},
      [&](absl::string_view role) {
        absl::string_view version = name;
        return absl::ConsumePrefix(&version, role) &&
               version.find_first_not_of("0123456789.") == absl::string_view::npos &&
               std::ranges::count(version, '.') == (role == kNvrtcBuiltinsFile ? 1 : 0);
      });
}

absl::Status AddFolder(const std::string& base, Found& found) {
  std::vector<const char*> names = {kPtxasFile,       kFatbinaryFile, kLibdeviceFile, kNvccFile,
                                    kNvccProfileFile, kCiccFile,      kTileirasFile};
  for (const StageRow& row : kStageTable) {
    if (row.program != nullptr) names.push_back(row.program);
  }
  for (const char* name : names) {
    if (const std::string path = JoinPath(base, name); IsFile(path)) {
      CUBINET_RETURN_IF_ERROR(AddFile(name, path, found));
    }
  }
  for (const std::string& folder : {JoinPath(base, "lib"), JoinPath(base, "lib64")}) {
    for (const std::string& entry : ListDirectory(folder)) {
      if (!IsWantedLibrary("lib/" + entry)) continue;
      CUBINET_RETURN_IF_ERROR(AddFile("lib/" + entry, JoinPath(folder, entry), found));
    }
  }
  for (const char* place : {"lib/libnvvm.so.4", "nvvm/lib64/libnvvm.so.4"}) {
    const std::string path = JoinPath(base, place);
    if (found.files.contains(kTileirasFile) && IsFile(path))
      CUBINET_RETURN_IF_ERROR(AddFile(kNvvmFile, path, found));
  }
  const std::string include = JoinPath(base, "include");
  const auto headers = ListTree(include, kMaxHeaders);
  if (!headers) return Rejected(include, " has more than ", kMaxHeaders, " entries");
  for (const std::string& header : *headers) {
    if (absl::EndsWith(header, ".py") || absl::EndsWith(header, ".pyc")) continue;
    CUBINET_RETURN_IF_ERROR(AddFile(kHeaderFolder + header, JoinPath(include, header), found));
  }
  return absl::OkStatus();
}

std::vector<std::string> BaseFolders(const std::string& root) {
  if (IsDirectory(JoinPath(root, "nvidia"))) return BaseFolders(JoinPath(root, "nvidia"));
  const char* const own_files = kRunsOnArm ? "targets/sbsa-linux" : "targets/x86_64-linux";
  if (BaseName(root) != "nvidia") return {root, JoinPath(root, own_files)};
  std::vector<std::string> bases;
  for (const std::string& entry : ListDirectory(root)) bases.push_back(JoinPath(root, entry));
  return bases;
}

// pip notes each file's digest in PACKAGE.dist-info/RECORD, and does not notice when a later
// package overwrites the file. `prefix` is where the RECORD's paths start, less `strip`.
absl::Status CheckRecord(const std::string& package, const std::string& prefix,
                         absl::string_view strip, const std::string& root, const Found& found) {
  const std::string record = ReadFile(JoinPath(package, "RECORD")).value_or("");
  for (const absl::string_view line : absl::StrSplit(record, absl::ByAnyChar("\r\n"))) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ',');
    absl::string_view encoded = fields.size() == 3 ? fields[1] : "";
    std::string digest;
    if (!absl::ConsumePrefix(&encoded, "sha256=") ||
        !absl::WebSafeBase64Unescape(encoded, &digest)) {
      continue;
    }
    const std::string path = JoinPath(prefix, absl::StripPrefix(fields[0], strip));
    const auto name = found.names.find(path);
    if (name == found.names.end()) {
      const bool is_header =
          absl::StrContains(fields[0], "/include/") && !absl::StrContains(fields[0], ".py");
      if (is_header && absl::StartsWith(fields[0], strip) && PathBelow(root, path) &&
          !IsFile(path)) {
        return Rejected("incomplete install: ", path, " of ", StemOf(package), " is missing");
      }
    } else if (found.files.at(name->second).digest.bytes() != digest) {
      return Rejected("mixed or altered install: ", path, " is not the file that ", StemOf(package),
                      " installed; another package may have written the same path");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRecords(const std::string& root, const Found& found) {
  // Where the packages are listed, where their paths start, and what those paths lose there.
  const std::string up = ParentOf(root);
  const std::vector<std::array<std::string, 3>> places = {
      {root, root, ""},
      {up, up, ""},
      {ParentOf(up), ParentOf(up), ""},
      {JoinPath(root, "dist-info"), root, "nvidia/cu13/"}};
  for (const auto& [listing, prefix, strip] : places) {
    for (const std::string& entry : ListDirectory(listing)) {
      if (!absl::StartsWith(entry, "nvidia") || !absl::EndsWith(entry, ".dist-info")) continue;
      CUBINET_RETURN_IF_ERROR(CheckRecord(JoinPath(listing, entry), prefix, strip, root, found));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWhole(const std::string& root, const Found& found) {
  for (const char* role :
       {kPtxasFile, kNvrtcFile, kNvrtcBuiltinsFile, kLibdeviceFile, "include/cuda_runtime_api.h"}) {
    const auto file = found.files.lower_bound(role);
    if (file == found.files.end() || !absl::StartsWith(file->first, role)) {
      return Rejected(root, " is no whole CUDA toolkit: it lacks ", absl::StripSuffix(role, "."));
    }
  }
  // The release of most files is the install's, so that the error names the odd one out.
  std::map<std::string, int> votes;
  for (const auto& [name, release] : found.releases) ++votes[release];
  if (votes.empty()) return Rejected("nothing in ", root, " says which CUDA release it is");
  const std::string release =
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  for (const auto& [name, own] : found.releases) {
    if (own == release) continue;
    return Rejected("mixed install: ", found.files.at(name).path, " is from CUDA ", own,
                    ", the rest from CUDA ", release);
  }
  if (Tenths(release) < kOldestRelease) {
    return Rejected(root, " is CUDA ", release, "; repeatable builds need 12.9 or newer");
  }
  return absl::OkStatus();
}

absl::Status AskPtxas(const std::string& ptxas, Toolchain::Description& description) {
  const auto ask = [&](const char* question) {
    return RunAndCapture({.arguments = {ptxas, question}, .environment = {{"LC_ALL=C"}}});
  };
  CUBINET_ASSIGN_OR_RETURN(const std::string banner, ask("--version"));
  description.id.version = NumberAfter(banner, ", V");
  description.banners["ptxas"] = banner;

  // CUDA 12 has no option for this, but every ptxas names its version when it refuses a newer one.
  const absl::Status refusal = ask("--input-as-string=.version 99.9\n.target sm_80").status();
  description.ptx_version = Tenths(NumberAfter(refusal.message(), "current version is '"));

  CUBINET_ASSIGN_OR_RETURN(const std::string help, ask("--help"));
  std::set<Target> targets;
  for (const absl::string_view word : absl::StrSplit(help, '\'')) {
    if (!absl::StartsWith(word, "sm_")) continue;
    const auto target = Target::Parse(word);
    if (target.ok()) targets.insert(*target);
  }
  description.targets = {targets.begin(), targets.end()};
  if (targets.empty() || description.ptx_version == 0 || description.id.version.empty()) {
    return Rejected(ptxas, " does not report its version and targets");
  }
  return absl::OkStatus();
}

// It has no targets, and serves only calls of Cubinet's libnvrtc.
absl::StatusOr<Toolchain::Description> DiscoverNvrtc(const std::string& library) {
  CUBINET_ASSIGN_OR_RETURN(const std::string real, RealPath(library));
  const std::string version = NumberAfter(BaseName(real), ".so.");
  const std::string major = version.substr(0, version.find('.'));
  Found found;
  CUBINET_RETURN_IF_ERROR(AddFile(kNvrtcFile + major, real, found));
  const std::string release = found.releases[kNvrtcFile + major];
  const std::string builtins = kNvrtcBuiltinsFile + release;
  const std::string beside = JoinPath(ParentOf(real), BaseName(builtins));
  if (release.empty()) return Rejected(library, " is no NVRTC of NVIDIA's");
  if (!IsFile(beside)) return Rejected(library, " needs ", BaseName(builtins), " beside it");
  CUBINET_RETURN_IF_ERROR(AddFile(builtins, beside, found));
  return Toolchain::Description{
      .id = {.digest = DigestOfToolchain(found.files), .version = release},
      .files = std::move(found.files)};
}

}  // namespace

bool IsNvrtcLibrary(const std::string& path) { return BaseName(path).starts_with("libnvrtc.so"); }

absl::StatusOr<Toolchain::Description> DiscoverToolchain(const std::string& folder) {
  if (IsNvrtcLibrary(folder)) return DiscoverNvrtc(folder);
  CUBINET_ASSIGN_OR_RETURN(const std::string root, RealPath(folder));
  Found found;
  for (const std::string& base : BaseFolders(root)) CUBINET_RETURN_IF_ERROR(AddFolder(base, found));
  if (IsFile(root)) {
    CUBINET_RETURN_IF_ERROR(AddFile(kPtxasFile, root, found));
    if (found.releases.empty()) return Rejected(root, " is no ptxas of NVIDIA's");
  } else {
    CUBINET_RETURN_IF_ERROR(CheckRecords(root, found));
    CUBINET_RETURN_IF_ERROR(CheckWhole(root, found));
  }

  Toolchain::Description description{.id = {.digest = DigestOfToolchain(found.files)},
                                     .files = std::move(found.files)};
  CUBINET_RETURN_IF_ERROR(AskPtxas(description.files.at(kPtxasFile).path, description));
  if (const auto nvcc = description.files.find(kNvccFile); nvcc != description.files.end()) {
    CUBINET_ASSIGN_OR_RETURN(description.banners["nvcc"],
                             RunAndCapture({.arguments = {nvcc->second.path, "--version"},
                                            .environment = {{"LC_ALL=C"}}}));
  }
  return description;
}

}  // namespace cubinet
