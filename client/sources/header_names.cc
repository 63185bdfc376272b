#include "client/sources/header_names.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/paths.h"
#include "core/base/text.h"

namespace cubinet {

bool LooksLikeHeader(const std::string& path) {
  static const std::set<std::string> kExtensions = {".cuh", ".def", ".h",   ".h++", ".hh",  ".hpp",
                                                    ".hxx", ".inc", ".inl", ".ipp", ".tcc", ".tpp"};
  return kExtensions.contains(LowerCaseExtension(path)) && ToValidUtf8(path) == path &&
         std::ranges::none_of(path, absl::ascii_iscntrl);
}

bool LooksLikeCode(const std::string& path) {
  static const std::set<std::string> kExtensions = {".c", ".cc", ".cpp", ".cu", ".cxx"};
  return LooksLikeHeader(path) || kExtensions.contains(LowerCaseExtension(path));
}

bool MayShadowSystemHeader(const std::string& name) {
  constexpr absl::string_view kStandardHeaders =
      " algorithm any array atomic barrier bit bitset cassert cctype cerrno cfenv cfloat charconv"
      " chrono cinttypes ciso646 climits clocale cmath codecvt compare complex concepts"
      " condition_variable coroutine csetjmp csignal cstdarg cstddef cstdint cstdio cstdlib cstring"
      " ctime cuchar cwchar cwctype deque exception execution expected filesystem format"
      " forward_list fstream functional future initializer_list iomanip ios iosfwd iostream istream"
      " iterator latch limits list locale map memory memory_resource mutex new numbers numeric"
      " optional ostream queue random ranges ratio regex semaphore set shared_mutex source_location"
      " span sstream stack stdexcept stop_token streambuf string string_view system_error thread"
      " tuple type_traits typeindex typeinfo unordered_map unordered_set utility valarray variant"
      " vector version ";
  if (LooksLikeHeader(name)) return true;
  if (absl::StrContains(name, '.') || absl::StrContains(name, ' ')) return false;
  return name.starts_with("cuda/") || name.starts_with("nv/") ||
         absl::StrContains(kStandardHeaders, absl::StrCat(" ", name, " "));
}

}  // namespace cubinet
