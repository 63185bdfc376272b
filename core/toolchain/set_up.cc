#include "core/toolchain/set_up.h"

#include <climits>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

// The first that knows C++20.
constexpr int kOldestGcc = 10;

// CUDA's own header refuses later ones.
int NewestGccFor(const Toolchain& toolchain) {
  const std::string header = toolchain.Read("include/crt/host_config.h").value_or("");
  for (absl::string_view line : absl::StrSplit(header, '\n')) {
    int major = 0;
    if (absl::ConsumePrefix(&line, "#if __GNUC__ > ") && absl::SimpleAtoi(line, &major))
      return major;
  }
  return INT_MAX;
}

class HostCompilers {
 public:
  HostCompilers(const Toolchain& toolchain, const ToolchainSetUp& set_up)
      : toolchain_(toolchain), set_up_(set_up), newest_gcc_(NewestGccFor(toolchain)) {}

  absl::Status AddNamed() const {
    for (const std::string& name : set_up_.host_compilers) {
      if (name == "none") continue;
      CUBINET_RETURN_IF_ERROR(IsPinnedCompiler(name) ? AddPinned(name, /*for_all_hosts=*/true)
                                                     : AddInstalled(name));
    }
    return absl::OkStatus();
  }

  void AddUsual() const {
    if (Fits("g++")) {
      WarnOf(AddInstalled("g++"));
    } else if (const absl::Status pinned = AddPinned(kDefaultPinnedCompiler, false); !pinned.ok()) {
      set_up_.on_warning(absl::StrCat(
          "no g++ from ", kOldestGcc, " to ", newest_gcc_, " is on PATH, and ", pinned.message(),
          ". Most CUDA C++ needs one: install it, and run `cubinet toolchain add` again"));
    }
    if (const std::string cross = absl::StrCat(kOtherHost, "-g++"); Fits(cross))
      WarnOf(AddInstalled(cross));
  }

 private:
  bool Fits(const std::string& name) const {
    const absl::StatusOr<std::string> program = FindOnPath(name);
    if (!program.ok() || !FrontEndOfCompiler(*program).ok()) return false;
    const int major = MajorVersionOfCompiler(*program).value_or(0);
    return major >= kOldestGcc && major <= newest_gcc_;
  }

  void WarnOf(const absl::Status& status) const {
    if (!status.ok()) set_up_.on_warning(status.message());
  }

  absl::Status AddInstalled(const std::string& name) const {
    CUBINET_ASSIGN_OR_RETURN(const std::string program,
                             absl::StrContains(name, '/') ? RealPath(name) : FindOnPath(name));
    const HostHeaders headers = set_up_.host_headers.value_or(HostHeadersFor(set_up_.source));
    CUBINET_ASSIGN_OR_RETURN(const Published companion, AddCompanion(toolchain_, program, headers));
    set_up_.on_ready(companion);
    return absl::OkStatus();
  }

  absl::Status AddPinned(const std::string& name, bool for_all_hosts) const {
    CUBINET_ASSIGN_OR_RETURN(const auto compilers, FindPinnedCompilers(name));
    for (const PinnedCompiler& compiler : compilers) {
      if (!for_all_hosts && compiler.host != kThisHost) continue;
      if (compiler.major_version > newest_gcc_)
        return Rejected(name, " is too new for CUDA ", toolchain_.id().version);
      CUBINET_ASSIGN_OR_RETURN(const Published companion, AddCompanion(toolchain_, compiler));
      set_up_.on_ready(companion);
    }
    return absl::OkStatus();
  }

  const Toolchain& toolchain_;
  const ToolchainSetUp& set_up_;
  const int newest_gcc_;
};

}  // namespace

absl::Status SetUpToolchain(const std::string& directory, const ToolchainSetUp& set_up) {
  CUBINET_ASSIGN_OR_RETURN(const Published added,
                           AddToolchain(directory, set_up.source, set_up.name));
  set_up.on_ready(added);
  const Toolchain& toolchain = *added.toolchain;
  const HostCompilers compilers(toolchain, set_up);
  absl::Status named = compilers.AddNamed();
  if (set_up.host_compilers.empty() && toolchain.PathOf(kCiccFile).ok()) compilers.AddUsual();
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Published> updated, UpdateCompanions(toolchain));
  for (const Published& companion : updated) set_up.on_ready(companion);
  return named;
}

}  // namespace cubinet
