#include "client/launcher/nvcc_line.h"

#include "absl/strings/str_split.h"
#include "client/launcher/words.h"
#include "core/base/files.h"

namespace cubinet {
namespace {

// nvcc itself stops well before these.
constexpr int kMaxOptionsFiles = 256;
constexpr uint64_t kMaxOptionsFileBytes = uint64_t{16} << 20;

class Reader {
 public:
  // NOLINTNEXTLINE(misc-no-recursion): kMaxOptionsFiles bounds it.
  void Read(const CommandWords& words) {
    line.all_words.insert(line.all_words.end(), words.begin(), words.end());
    for (Words rest(words); !rest.done();) {
      const std::optional<std::string> files = rest.TakeValue({"--options-file", "-optf"});
      if (!files) {
        TakeOption(rest);
        continue;
      }
      for (const absl::string_view file : absl::StrSplit(*files, ',')) {
        ++files_;
        if (files_ > kMaxOptionsFiles) return;
        const std::string path(file);
        // A pipe can be read only once, and nvcc must be the one who does.
        const auto text =
            IsFile(path) ? ReadFile(path, kMaxOptionsFileBytes) : absl::NotFoundError("");
        if (!text.ok()) line.local_option = "--options-file " + path;
        line.options_files.push_back(text.value_or(""));
        Read(SplitOptions(line.options_files.back(), "\""));
      }
    }
  }

  NvccLine line;

 private:
  void TakeOption(Words& rest) {
    const std::string& word = rest.Peek();
    if (const auto target = rest.TakeValue({"--dependency-target-name", "-MT"})) {
      line.depfile_target = *target;
    } else if (const auto output = rest.TakeValue({"--output-file", "-o"})) {
      line.output = *output;
    } else if (const auto folder = rest.TakeValue({"--output-directory", "-odir"})) {
      line.output_folder = *folder;
    } else if (rest.TakeFlag({"--generate-nonsystem-dependencies-with-compile", "-MMD"})) {
      line.asks_for_depfile = true;
      line.lists_system_headers = false;
    } else if (rest.TakeFlag({"--generate-dependencies-with-compile", "-MD"})) {
      line.asks_for_depfile = true;
    } else if (rest.TakeFlag({"--generate-dependency-targets", "-MP"})) {
      line.has_phony_targets = true;
    } else if (rest.TakeFlag({"--version", "-V", "--help", "-h", "--dryrun", "-dryrun",
                              "--clean-targets", "-clean", "--list-gpu-arch", "-arch-ls",
                              "--list-gpu-code", "-code-ls"})) {
      line.is_probe = true;
    } else if (rest.TakeFlag({"--verbose", "-v"}) || rest.TakeValue({"--time", "-time"})) {
      line.local_option = word;
    } else if (!rest.TakeValue({"--compiler-options", "-Xcompiler", "--ptxas-options", "-Xptxas",
                                "--linker-options", "-Xlinker", "--nvlink-options", "-Xnvlink",
                                "-Xcudafe", "-Xcicc", "-Xfatbin"})) {
      // The values of those options look like options, and are none of nvcc's.
      rest.Take();
    }
  }

  int files_ = 0;
};

}  // namespace

NvccLine NvccLine::Read(const CommandWords& words, const Variables& variables) {
  Reader reader;
  const auto read_variable = [&](const char* name) {
    if (variables.contains(name)) reader.Read(SplitOptions(variables.at(name), "\""));
  };
  read_variable("NVCC_PREPEND_FLAGS");
  reader.Read(words);
  read_variable("NVCC_APPEND_FLAGS");
  return std::move(reader.line);
}

}  // namespace cubinet
