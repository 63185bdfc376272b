// Supplies NVRTC's substitutes for the host's headers. Only a few are files in nvrtc_headers/. The
// others forward to libcu++, are empty, or are the C name of another, and are made here on demand.

#include "compiler/workers/nvidia/hermetic/nvrtc_headers.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cubinet {
namespace {

// libcu++ has these under cuda::std.
constexpr absl::string_view kFromLibcudacxx =
    " array atomic bit bitset chrono complex concepts functional iterator limits memory numbers "
    "numeric optional ranges ratio span tuple type_traits utility variant ";

// libcu++ lays these out unlike the host does, so under std they are declared and never defined.
constexpr absl::string_view kIntoStd = R"(
namespace std {
using namespace ::cuda::std;
template <class...> class tuple;
template <class...> class variant;
template <class> class complex;
template <size_t> class bitset;
}
)";

// NVRTC declares all that device code can use of the first line. It can use nothing of the rest.
constexpr absl::string_view kEmpty =
    " cstdarg ctime initializer_list new "
    "cctype cerrno deque exception fstream iomanip iosfwd iostream list map mutex ostream queue "
    "random set sstream stdexcept string thread unordered_map unordered_set vector "
    "stdbool.h sys/time.h sys/types.h unistd.h ";

// Each name in `list` has a space on both sides, so that only whole names match.
bool IsListed(absl::string_view list, const std::string& name) {
  return !absl::StrContains(name, ' ') && absl::StrContains(list, absl::StrCat(" ", name, " "));
}

}  // namespace

std::optional<std::string> SubstituteHeader(const std::string& name) {
  static const auto& written = *new auto(WrittenNvrtcHeaders());
  if (const auto found = written.find(name); found != written.end()) return found->second;
  if (IsListed(kEmpty, name)) return "\n";
  if (IsListed(kFromLibcudacxx, name)) {
    return absl::StrCat("#pragma once\n#include <cstddef>\n#include <cstdint>\n#include <cuda/std/",
                        name, ">", kIntoStd);
  }
  // <stdint.h> is <cstdint>, and so on.
  const std::string cpp_name = absl::StrCat("c", absl::StripSuffix(name, ".h"));
  if (absl::EndsWith(name, ".h") && (written.contains(cpp_name) || IsListed(kEmpty, cpp_name))) {
    return absl::StrCat("#include <", cpp_name, ">\n");
  }
  return std::nullopt;
}

}  // namespace cubinet
