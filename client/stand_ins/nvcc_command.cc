#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/stand_ins/command.h"
#include "client/stand_ins/nvcc_targets.h"
#include "client/stand_ins/words.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/request/nvcc_options.h"
#include "core/request/option_table.h"

namespace cubinet {
namespace {

std::vector<std::string> Items(const std::string& list, const char* separators = ",") {
  return absl::StrSplit(list, absl::ByAnyChar(separators), absl::SkipEmpty());
}

// Each of these reads an option's value. False if there is any doubt about what nvcc makes of it.
bool Read(const std::string& text, std::string& value) {
  value = text;
  return true;
}
bool Read(const std::string& text, bool& value) {
  value = text == "true";
  return text == "true" || text == "false";
}
bool Read(const std::string& text, std::optional<bool>& value) {
  return Read(text, value.emplace());
}
bool Read(const std::string& text, uint32_t& value) { return absl::SimpleAtoi(text, &value); }
bool Read(const std::string& text, std::vector<uint32_t>& numbers) {
  for (const std::string& item : Items(text, ", ")) {
    if (!Read(item, numbers.emplace_back())) return false;
  }
  return true;
}
bool Read(const std::string& text, std::vector<std::string>& items) {
  std::ranges::move(Items(text), std::back_inserter(items));
  // Quotes and escapes pass through a shell inside nvcc.
  return text.find_first_of("\\\"'`$") == std::string::npos;
}

// How the reading of one option ended. A command with an option that is doubtful, or that no reader
// knows, goes to the real nvcc.
enum class Taken : uint8_t { kNo, kYes, kDoubtful };

Taken YesIf(bool is_understood) { return is_understood ? Taken::kYes : Taken::kDoubtful; }

class NvccParser {
 public:
  explicit NvccParser(const std::vector<std::string>& words) : words_(words) {}

  absl::StatusOr<ToolCommand> Run() {
    while (!words_.done()) {
      const std::string word = words_.Peek();
      if (TakeNext() != Taken::kYes) return Rejected("the option ", word);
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
    CUBINET_ASSIGN_OR_RETURN(const TargetList targets, targets_.Resolve(task_.emit));
    task_.targets = absl::StrJoin(targets.Names(), ",");
    CUBINET_RETURN_IF_ERROR(FinishPtxas());
    CUBINET_ASSIGN_OR_RETURN(options_.nvcc, NormalizeNvccOptions(options_.nvcc));
    options_.frontend = kNvccFrontEnd;
    options_.verbatim = true;
    if (command_.output.empty())
      command_.output = absl::StrCat(StemOf(task_.sources[0]), FormatExtension(task_.emit));
    return command_;
  }

 private:
  Taken TakeNext() {
    for (const auto take : {&NvccParser::TakeFiles, &NvccParser::TakeTargets,
                            &NvccParser::TakeFromTable, &NvccParser::TakeSpelledOtherwise,
                            &NvccParser::TakePassedOn, &NvccParser::TakeWithoutEffect}) {
      if (const Taken taken = (this->*take)(); taken != Taken::kNo) return taken;
    }
    return Taken::kNo;
  }

  Taken TakeFiles() {
    if (!words_.Peek().starts_with('-')) {
      task_.sources.push_back(words_.Take());
      return Taken::kYes;
    }
    for (const Format mode : {Format::kCubin, Format::kPtx, Format::kFatbin}) {
      const std::string name(FormatName(mode));
      if (!words_.TakeFlag({"-" + name, "--" + name})) continue;
      modes_.insert(mode);
      return Taken::kYes;
    }
    if (const auto language = words_.TakeValue({"--x", "-x"})) {
      is_cuda_ = *language == "cu";
      return YesIf(is_cuda_);
    }
    if (const auto path = words_.TakeValue({"--output-file", "-o"}))
      return YesIf(Read(*path, command_.output));
    if (const auto path = words_.TakeValue({"--compiler-bindir", "-ccbin"}))
      return YesIf(Read(*path, command_.host_compiler));
    if (const auto folders = words_.TakeValue({"--include-path", "-I"}))
      return YesIf(Read(*folders, task_.include_dirs));
    return Taken::kNo;
  }

  Taken TakeTargets() {
    if (const auto pair = words_.TakeValue({"--generate-code", "-gencode"})) {
      targets_.pairs.push_back(*pair);
      return Taken::kYes;
    }
    if (const auto list = words_.TakeValue({"--gpu-architecture", "-arch"}))
      return YesIf(Read(*list, targets_.architectures));
    if (const auto list = words_.TakeValue({"--gpu-code", "-code"}))
      return YesIf(Read(*list, targets_.codes));
    return Taken::kNo;
  }

  Taken TakeFromTable() {
    for (const OptionRow& row : OptionTable()) {
      if (row.nvcc_names[0].empty()) continue;
      const Words::Names names = {row.nvcc_names[0], row.nvcc_names[1]};
      if (const auto* flag = std::get_if<bool Options::*>(&row.member)) {
        if (!words_.TakeFlag(names)) continue;
        options_.** flag = true;
        return Taken::kYes;
      }
      if (const auto text = words_.TakeValue(names))
        return YesIf(
            std::visit([&](auto member) { return Read(*text, options_.*member); }, row.member));
    }
    return Taken::kNo;
  }

  // Options of ours whose values nvcc writes in another way.
  Taken TakeSpelledOtherwise() {
    if (const auto standard = words_.TakeValue({"--std", "-std"})) {
      if (!standard->starts_with("c++") || !Read(standard->substr(3), options_.standard))
        return Taken::kDoubtful;
      std::erase(options_.nvcc, kStrictStandard);
      if (options_.standard == 17) options_.nvcc.emplace_back(kStrictStandard);
      return Taken::kYes;
    }
    if (const auto kinds = words_.TakeValue({"--Werror", "-Werror"})) {
      options_.warnings_as_errors = true;
      return YesIf(*kinds == "all-warnings");
    }
    // Our 0 means no limit, and nvcc's does not.
    if (const auto count = words_.TakeValue({"--maxrregcount", "-maxrregcount"}))
      return YesIf(Read(*count, options_.max_registers) && options_.max_registers != 0);
    if (const auto choice = words_.TakeValue({"--relocatable-device-code", "-rdc"}))
      return YesIf(Read(*choice, options_.relocatable));
    return Taken::kNo;
  }

  // What goes on to one of nvcc's tools.
  Taken TakePassedOn() {
    if (words_.TakeFlag({"--expt-relaxed-constexpr", "-expt-relaxed-constexpr"})) {
      options_.nvcc.emplace_back(kRelaxedConstexpr);
    } else if (words_.TakeFlag({"--extended-lambda", "-extended-lambda", "--expt-extended-lambda",
                                "-expt-extended-lambda"})) {
      options_.nvcc.emplace_back(kExtendedLambda);
    } else if (const auto level = words_.TakeValue({"--optimize", "-O"})) {
      // This level is the host compiler's alone.
      options_.nvcc.push_back(absl::StrCat(kHostOption, "-O", *level));
    } else if (const auto for_host = words_.TakeValue({"--compiler-options", "-Xcompiler"})) {
      for (const std::string& option : Items(*for_host, ", "))
        options_.nvcc.push_back(absl::StrCat(kHostOption, option));
    } else if (words_.TakeFlag({"--resource-usage", "-res-usage"})) {
      ptxas_.emplace_back("-v");
    } else if (const auto for_ptxas = words_.TakeValue({"--ptxas-options", "-Xptxas"})) {
      std::ranges::move(Items(*for_ptxas, ", "), std::back_inserter(ptxas_));
    } else {
      return Taken::kNo;
    }
    return Taken::kYes;
  }

  Taken TakeWithoutEffect() {
    if (words_.TakeFlag({"-m64", "-Wno-deprecated-gpu-targets"})) return Taken::kYes;
    return words_.TakeValue({"--threads", "-t"}) ? Taken::kYes : Taken::kNo;
  }

  // ptxas records its arguments in the cubin, so these are nvcc's own, in its order.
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
    for (const std::string& argument : ToolArgumentsOf(options_, Stage::kPtxas))
      ptxas_.push_back(argument);
    // nvcc has a warning of its own for the first, and lets the order decide the second.
    const bool precision_given = options_.flush_to_zero || options_.precise_division ||
                                 options_.precise_sqrt || options_.fused_multiply_add;
    if ((options_.debug && options_.line_info) || (options_.fast_math && precision_given))
      return Rejected("options that override each other");
    CUBINET_ASSIGN_OR_RETURN(options_.ptxas, JoinPtxasOptions(ptxas_));
    return absl::OkStatus();
  }

  Words words_;
  ToolCommand command_;
  Task& task_ = command_.task;
  Options& options_ = task_.options;
  bool is_cuda_ = false;
  std::set<Format> modes_;
  NvccTargets targets_;
  std::vector<std::string> ptxas_;
};

}  // namespace

absl::StatusOr<ToolCommand> ParseNvccCommand(const std::vector<std::string>& words) {
  return NvccParser(words).Run();
}

}  // namespace cubinet
