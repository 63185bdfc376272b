#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "client/stand_ins/command.h"
#include "client/stand_ins/words.h"
#include "core/request/nvcc_options.h"

namespace cubinet {
namespace {

std::vector<std::string> Items(const std::string& list, const char* separators = ",") {
  return absl::StrSplit(list, absl::ByAnyChar(separators), absl::SkipEmpty());
}

// Each Take function says whether the next word was one of its options. Whatever has a meaning that
// is in any doubt is left untaken, and so goes to the real nvcc.
class NvccParser {
 public:
  explicit NvccParser(const std::vector<std::string>& words) : words_(words) {}

  absl::StatusOr<ToolCommand> Run() {
    while (!words_.done()) {
      const std::string word = words_.Peek();
      const bool taken =
          TakeFiles() || TakeTargets() || TakeLanguage() || TakeSwitch() || TakePassedOn();
      if (!taken || !understood_) return Rejected("the option ", word);
    }
    if (modes_.size() != 1) return Rejected("other than one of -cubin, -ptx and -fatbin");
    if (task_.sources.size() != 1 || (!is_cuda_ && !task_.sources[0].ends_with(".cu")))
      return Rejected("other than one .cu file");
    for (const std::string& macro : options_.defines) {
      if (std::ranges::count(options_.undefines, macro.substr(0, macro.find_first_of("=("))) != 0)
        return Rejected("-D and -U of one macro");
    }
    task_.format = Format::kCuda;
    task_.emit = *modes_.begin();
    CUBINET_RETURN_IF_ERROR(FinishTargets());
    CUBINET_RETURN_IF_ERROR(FinishPtxas());
    CUBINET_ASSIGN_OR_RETURN(options_.nvcc, NormalizeNvccOptions(options_.nvcc));
    options_.frontend = "nvcc";
    options_.verbatim = true;
    if (command_.output.empty())
      command_.output = absl::StrCat(StemOf(task_.sources[0]), FormatExtension(task_.emit));
    return command_;
  }

 private:
  bool TakeFiles() {
    for (const Format mode : {Format::kCubin, Format::kPtx, Format::kFatbin}) {
      if (words_.TakeFlag(
              {absl::StrCat("-", FormatName(mode)), absl::StrCat("--", FormatName(mode))}))
        return modes_.insert(mode), true;
    }
    if (!words_.Peek().starts_with('-')) return task_.sources.push_back(words_.Take()), true;
    if (words_.TakeValue({"--x", "-x"}, value_))
      return is_cuda_ = understood_ = value_ == "cu", true;
    return words_.TakeValue({"--output-file", "-o"}, command_.output) ||
           words_.TakeValue({"--compiler-bindir", "-ccbin"}, command_.host_compiler) ||
           TakeList({"--include-path", "-I"}, task_.include_dirs);
  }

  bool TakeTargets() {
    if (words_.TakeValue({"--generate-code", "-gencode"}, value_)) {
      const std::vector<std::string> parts = Items(value_, "=,[]\"");
      understood_ = parts.size() >= 4 && parts[0] == "arch" && parts[2] == "code";
      for (size_t i = 3; i < parts.size(); ++i) AddCode(parts[1], parts[i]);
      return true;
    }
    return TakeList({"--gpu-architecture", "-arch"}, architectures_) ||
           TakeList({"--gpu-code", "-code"}, codes_);
  }

  // Machine code for another target than its PTX was made for is not something that we make.
  void AddCode(const std::string& architecture, const std::string& code) {
    const absl::StatusOr<Target> target = Target::Parse(code);
    understood_ = understood_ && target.ok() && target->PtxName() == architecture &&
                  (code == architecture || code == target->Name());
    if (understood_) (code == architecture ? targets_.ptx : targets_.cubins).insert(*target);
  }

  absl::Status FinishTargets() {
    const absl::StatusOr<Target> target =
        Target::Parse(architectures_.empty() ? "" : architectures_[0]);
    if (architectures_.size() > 1 || (!target.ok() && !(architectures_.empty() && codes_.empty())))
      understood_ = false;
    if (target.ok()) {
      for (const std::string& code : codes_.empty() ? architectures_ : codes_)
        AddCode(codes_.empty() ? target->PtxName() : architectures_[0], code);
      if (codes_.empty() && task_.emit == Format::kFatbin) {
        // nvcc adds PTX, and for an sm_ target with a suffix also that without it.
        targets_.ptx.insert(*target);
        if (architectures_[0] == target->Name())
          targets_.ptx.insert(*Target::Parse(absl::StrCat(target->number())));
      }
    }
    const bool one = targets_.All().size() == 1;
    if (task_.emit == Format::kCubin) understood_ = understood_ && one && targets_.ptx.empty();
    if (task_.emit == Format::kPtx) understood_ = understood_ && one;
    if (!understood_ || targets_.All().empty()) return Rejected("these targets");
    task_.targets = absl::StrJoin(targets_.Names(), ",");
    return absl::OkStatus();
  }

  bool TakeLanguage() {
    if (words_.TakeValue({"--std", "-std"}, value_)) {
      understood_ =
          value_.starts_with("c++") && absl::SimpleAtoi(value_.substr(3), &options_.standard);
      std::erase(options_.nvcc, kStrictStandard);
      if (options_.standard == 17) options_.nvcc.emplace_back(kStrictStandard);
      return true;
    }
    if (words_.TakeValue({"--Werror", "-Werror"}, value_))
      return options_.warnings_as_errors = understood_ = value_ == "all-warnings", true;
    if (words_.TakeValue({"--maxrregcount", "-maxrregcount"}, value_))
      return understood_ =
                 absl::SimpleAtoi(value_, &options_.max_registers) && options_.max_registers != 0,
             true;
    return TakeList({"--define-macro", "-D"}, options_.defines) ||
           TakeList({"--undefine-macro", "-U"}, options_.undefines) ||
           TakeNumbers({"--diag-suppress", "-diag-suppress"}, options_.suppressed_diagnostics) ||
           TakeNumbers({"--diag-error", "-diag-error"}, options_.error_diagnostics);
  }

  bool TakeSwitch() {
    const auto flag = [&](Words::Names names, bool& value) {
      return words_.TakeFlag(names) && (value = true);
    };
    const auto choice = [&](Words::Names names, auto& value) {
      if (!words_.TakeValue(names, value_)) return false;
      understood_ = value_ == "true" || value_ == "false";
      value = value_ == "true";
      return true;
    };
    return flag({"--use_fast_math", "-use_fast_math"}, options_.fast_math) ||
           flag({"--generate-line-info", "-lineinfo"}, options_.line_info) ||
           flag({"--device-debug", "-G"}, options_.debug) ||
           flag({"--disable-warnings", "-w"}, options_.no_warnings) ||
           flag({"--restrict", "-restrict"}, options_.restrict_pointers) ||
           flag({"--extra-device-vectorization", "-extra-device-vectorization"},
                options_.extra_vectorization) ||
           choice({"--ftz", "-ftz"}, options_.flush_to_zero) ||
           choice({"--prec-div", "-prec-div"}, options_.precise_division) ||
           choice({"--prec-sqrt", "-prec-sqrt"}, options_.precise_sqrt) ||
           choice({"--fmad", "-fmad"}, options_.fused_multiply_add) ||
           choice({"--relocatable-device-code", "-rdc"}, options_.relocatable) ||
           words_.TakeFlag({"-m64", "-Wno-deprecated-gpu-targets"}) ||
           words_.TakeValue({"--threads", "-t"}, value_);
  }

  bool TakePassedOn() {
    if (words_.TakeFlag({"--expt-relaxed-constexpr", "-expt-relaxed-constexpr"}))
      return options_.nvcc.emplace_back(kRelaxedConstexpr), true;
    if (words_.TakeFlag({"--extended-lambda", "-extended-lambda", "--expt-extended-lambda",
                         "-expt-extended-lambda"}))
      return options_.nvcc.emplace_back(kExtendedLambda), true;
    // This level is the host compiler's alone.
    if (words_.TakeValue({"--optimize", "-O"}, value_))
      return options_.nvcc.push_back(absl::StrCat(kHostOption, "-O", value_)), true;
    if (words_.TakeValue({"--compiler-options", "-Xcompiler"}, value_)) {
      for (const std::string& option : Items(value_, ", "))
        options_.nvcc.push_back(absl::StrCat(kHostOption, option));
      return true;
    }
    if (words_.TakeFlag({"--resource-usage", "-res-usage"})) return ptxas_.emplace_back("-v"), true;
    if (!words_.TakeValue({"--ptxas-options", "-Xptxas"}, value_)) return false;
    std::ranges::move(Items(value_, ", "), std::back_inserter(ptxas_));
    return true;
  }

  absl::Status FinishPtxas() {
    const auto add = [&](bool wanted, const std::string& options) {
      if (wanted) std::ranges::move(Items(options), std::back_inserter(ptxas_));
    };
    add(true, "-m64");
    add(options_.warnings_as_errors, "--warning-as-error");
    add(options_.no_warnings, "-w");
    add(options_.relocatable, "--compile-only");
    add(options_.max_registers != 0, absl::StrCat("-maxrregcount=", options_.max_registers));
    add(options_.fused_multiply_add == false, "--fmad=false");
    add(options_.line_info && !options_.debug, "-lineinfo");
    add(options_.debug, "-g,--dont-merge-basicblocks,--return-at-end");
    // nvcc has a warning of its own for the first, and lets the order decide the second.
    const bool precision_given = options_.flush_to_zero || options_.precise_division ||
                                 options_.precise_sqrt || options_.fused_multiply_add;
    if ((options_.debug && options_.line_info) || (options_.fast_math && precision_given))
      return Rejected("options that override each other");
    CUBINET_ASSIGN_OR_RETURN(options_.ptxas, JoinPtxasOptions(ptxas_));
    return absl::OkStatus();
  }

  // Quotes and escapes pass through a shell inside nvcc.
  bool TakeList(Words::Names names, std::vector<std::string>& items) {
    if (!words_.TakeValue(names, value_)) return false;
    understood_ = value_.find_first_of("\\\"'`$") == std::string::npos;
    std::ranges::move(Items(value_), std::back_inserter(items));
    return true;
  }

  bool TakeNumbers(Words::Names names, std::vector<uint32_t>& numbers) {
    if (!words_.TakeValue(names, value_)) return false;
    for (const std::string& item : Items(value_, ", "))
      understood_ = absl::SimpleAtoi(item, &numbers.emplace_back()) && understood_;
    return true;
  }

  Words words_;
  ToolCommand command_;
  Task& task_ = command_.task;
  Options& options_ = task_.options;
  std::string value_;
  bool understood_ = true;
  bool is_cuda_ = false;
  std::set<Format> modes_;
  TargetList targets_;
  std::vector<std::string> architectures_;
  std::vector<std::string> codes_;
  std::vector<std::string> ptxas_;
};

}  // namespace

absl::StatusOr<ToolCommand> ParseNvccCommand(const std::vector<std::string>& words) {
  return NvccParser(words).Run();
}

}  // namespace cubinet
