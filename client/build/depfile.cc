#include "client/build/depfile.h"

#include <unistd.h>

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

// No file has this name, so what depends on it is always out of date.
constexpr const char* kAlways = ".cubinet-always";

// Ninja and CMake read only plain rules, and CMake also reads them for the Makefiles that it wrote.
bool MakeReadsIt() {
  for (std::string pid = absl::StrCat(getppid()); pid != "0";) {
    // "PID (NAME) STATE PARENT ..."
    const std::string stat = ReadFile("/proc/" + pid + "/stat").value_or("");
    const size_t name_start = stat.find('(') + 1;
    const size_t name_end = stat.rfind(')');
    if (name_end == std::string::npos) break;
    const std::string name = stat.substr(name_start, name_end - name_start);
    if (name == "make" || name == "gmake")
      return !absl::StrContains(ReadFile("/proc/" + pid + "/cmdline").value_or(""), "CMakeFiles/");
    if (name.starts_with("ninja") || name == "samu") break;
    const std::vector<std::string> fields = absl::StrSplit(stat.substr(name_end + 2), ' ');
    pid = fields.at(1);
  }
  return false;
}

// These mean something else to make, with or without a backslash.
bool CanBeSpelled(const std::string& text) {
  return text.find_first_of("\n\t\\=;|*?[%") == std::string::npos && !text.ends_with(')');
}

std::string Word(const std::string& path) {
  if (!CanBeSpelled(path)) return kAlways;
  return absl::StrReplaceAll(path, {{" ", "\\ "}, {"#", "\\#"}, {":", "\\:"}, {"$", "$$"}});
}

class Rules {
 public:
  explicit Rules(const std::string& target)
      : here_(RealPath(".").value_or("/")), is_relative_(target[0] != '/') {
    targets_ = Word(target);
    // To make, another spelling is another file.
    if (for_make_ && is_relative_) targets_ += " " + Word(NormalizePath(JoinPath(here_, target)));
  }

  void AddFile(const std::string& path) { prerequisites_.insert(Word(Spelled(path))); }

  void AddAbsent(std::string path) {
    // One missing folder stands for all that was looked for below it.
    while (!IsDirectory(ParentOf(path))) path = ParentOf(path);
    if (IsDirectory(path)) return;
    if (for_make_ && CanBeSpelled(path) && path.find_first_of("(), #:") == std::string::npos) {
      must_stay_absent_.insert(Word(Spelled(path)));
    } else {
      // A folder changes with each file that is added to it.
      AddFile(ParentOf(path));
    }
  }

  std::string Text() const {
    std::string text = targets_ + ":";
    for (const std::string& word : prerequisites_) absl::StrAppend(&text, " \\\n  ", word);
    text += "\n";
    if (for_make_) text += Conditions();
    // A deleted header then starts a build, where make would stop.
    for (const std::string& word : prerequisites_) absl::StrAppend(&text, word, ":\n");
    return text;
  }

 private:
  // A Makefile with a relative target names its generated headers that way too.
  std::string Spelled(const std::string& path) const {
    const std::string absolute = JoinPath(here_, path);
    return is_relative_ ? PathBelow(here_, absolute).value_or(absolute) : absolute;
  }

  std::string Conditions() const {
    std::string text;
    for (const std::string& word : must_stay_absent_)
      absl::StrAppend(&text, targets_, ": $(if $(wildcard ", word, "),", kAlways, ")\n");
    for (const char* name : {"CUBINET_SERVER", "CUBINET_TOOLCHAIN"}) {
      std::string value = Variable(name);
      if (value.find_first_of("$#'\n\\") != std::string::npos) value = kAlways;
      absl::StrAppend(&text, "ifneq '$(", name, ")' '", value, "'\n", targets_, ": ", kAlways,
                      "\nendif\n");
    }
    return absl::StrCat(text, kAlways, ":\n");
  }

  const bool for_make_ = MakeReadsIt();
  const std::string here_;
  const bool is_relative_;
  std::string targets_;
  std::set<std::string> prerequisites_;
  std::set<std::string> must_stay_absent_;
};

}  // namespace

std::string DepfileOf(const std::string& target, const Dependencies& dependencies) {
  Rules rules(target);
  for (const std::string& path : dependencies.files) rules.AddFile(path);
  for (const std::string& path : dependencies.absent) rules.AddAbsent(path);
  return rules.Text();
}

}  // namespace cubinet
