#include "client/launcher/recipe.h"

#include <algorithm>
#include <future>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/launcher/host_compiler.h"
#include "client/launcher/temporary_names.h"
#include "client/launcher/tool_parts.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "plan/recorded_places.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

using Step = v1::Plan::Step;
using Temporaries = google::protobuf::RepeatedPtrField<v1::Plan::Temporary>;

constexpr absl::string_view kCreateOption = "--create=";

std::string StepPath(absl::string_view name) { return absl::StrCat(kTemporaryFolder, name); }

void AddTemporary(Temporaries& list, uint32_t number, const std::string& path) {
  if (std::ranges::count(list, number, &v1::Plan::Temporary::number) != 0) return;
  v1::Plan::Temporary& added = *list.Add();
  added.set_number(number);
  added.set_path(path);
}

bool RecordsLines(const std::string& word) { return RecordedBy(word) != Records::kNothing; }

class Builder {
 public:
  Builder(const DryRun& run, const std::string& scratch) : run_(run), scratch_(scratch) {
    recipe_.variables = run.variables;
  }

  absl::StatusOr<Recipe> Build(Recipe::Host host, const ClientCache& cache) {
    for (size_t i = 0; i < run_.commands.size(); ++i) {
      const NvccCommand& command = run_.commands[i];
      if (command.kind == NvccCommand::kDevice) {
        CUBINET_RETURN_IF_ERROR(AddDeviceStep(command.words));
      } else {
        CUBINET_RETURN_IF_ERROR(NoteSource(command));
        CUBINET_RETURN_IF_ERROR(host == Recipe::Host::kServed ? AddHostSteps(command)
                                                              : AddLocal(command));
      }
      if (i < run_.commands_before_depfile)
        recipe_.steps_before_depfile = recipe_.plan.steps_size();
    }
    if (recipe_.plan.steps().empty()) return CannotServe("there is no device code");
    if (recipe_.outputs.empty()) return CannotServe("nvcc would write an unknown kind of output");
    recipe_.is_all_preprocessed = !recipe_.compiler.empty() && !compiles_source_;
    DropUnreadOutputs();
    MarkLineNumbersIdle(host);
    CUBINET_RETURN_IF_ERROR(DescribeTools(cache));
    if (has_wrapper_) recipe_.deciding_files.clear();
    return std::move(recipe_);
  }

 private:
  // A file is made by the first command that names it.
  std::pair<uint32_t, bool> NumberAndIsNew(const std::string& name) {
    const auto [found, is_new] = numbers_.emplace(name, numbers_.size());
    return {found->second, is_new};
  }

  void AddFile(Step& step, const std::string& name, const std::string& path) {
    const auto [number, is_new] = NumberAndIsNew(name);
    const bool is_own =
        std::ranges::count(step.outputs(), number, &v1::Plan::Temporary::number) != 0;
    AddTemporary(is_new || is_own ? *step.mutable_outputs() : *step.mutable_inputs(), number, path);
  }

  // Gives the path that steps use for one of the user's outputs.
  std::string AddOutput(Step& step, const std::string& path, absl::string_view extension) {
    const std::string alias = StepPath(
        absl::StrCat(kTemporaryPrefix, recipe_.outputs.size(), "_", kOutputMark, extension));
    AddFile(step, path, alias);
    recipe_.outputs.push_back({numbers_[path], path, alias, /*is_object=*/extension == ".o"});
    return alias;
  }

  absl::Status NoteSource(const NvccCommand& command) {
    const auto output = std::ranges::find(command.words, "-o");
    if (output == command.words.end() || ValueOf(command.words, "-o") == "-")
      return CannotServe("the output is no file");
    const std::string& input = *std::prev(output);
    const bool is_kept = command.kind == NvccCommand::kPreprocess &&
                         TemporaryIn(ValueOf(command.words, "-o"), scratch_).empty();
    if (is_kept) return CannotServe("nvcc is to keep its temporaries");
    const std::string temporary = TemporaryIn(input, scratch_);
    if (!temporary.empty() && numbers_.contains(temporary)) return absl::OkStatus();
    // nvcc itself copies its standard input into a temporary.
    if (!temporary.empty() || input == "/dev/stdin" || absl::StartsWith(input, "/dev/fd/") ||
        absl::StartsWith(input, "/proc/self/fd/"))
      return CannotServe("the source is no file");
    if (std::ranges::count(recipe_.sources, input) == 0) recipe_.sources.push_back(input);
    compiles_source_ = compiles_source_ || command.kind == NvccCommand::kCompile;
    return absl::OkStatus();
  }

  uint32_t ToolNumber(const std::string& name, const std::string& program) {
    const auto known = std::ranges::find(tools_, std::pair{name, program});
    if (known != tools_.end()) return known - tools_.begin();
    tools_.emplace_back(name, program);
    return tools_.size() - 1;
  }

  absl::Status AddDeviceStep(const CommandWords& words) {
    const std::string name = BaseName(words[0]);
    const NameForm form = name == "fatbinary" ? NameForm::kFull : NameForm::kShort;
    Step& step = *recipe_.plan.add_steps();
    step.set_tool(ToolNumber(name, words[0]));
    for (size_t i = 1; i < words.size(); ++i) {
      const std::string& word = words[i];
      const std::string temporary = TemporaryIn(word, scratch_);
      const auto earlier = std::ranges::find(recipe_.outputs, word, &Recipe::Output::path);
      if (IsBareTemporary(word)) {
        // The host compiler will include it.
        included_.insert(word);
        step.add_arguments(NameInForm(word, NameForm::kShort));
      } else if (!temporary.empty()) {
        // Where that name is given, it is the one under which the file is included.
        const NameForm own_form = included_.contains(temporary) ? NameForm::kShort : form;
        AddFile(step, temporary, StepPath(NameInForm(temporary, own_form)));
        step.add_arguments(WithTemporaryRenamed(word, scratch_, kTemporaryFolder, own_form));
      } else if (earlier != recipe_.outputs.end()) {
        AddFile(step, word, earlier->alias);
        step.add_arguments(earlier->alias);
      } else if (words[i - 1] == "-o" || words[i - 1] == "-olto") {
        if (word == "-") return CannotServe("the output is no file");
        step.add_arguments(AddOutput(step, word, name == "cicc" ? ".ptx" : ".cubin"));
      } else if (absl::StartsWith(word, kCreateOption)) {
        const std::string alias = AddOutput(step, word.substr(kCreateOption.size()), ".fatbin");
        step.add_arguments(absl::StrCat(kCreateOption, alias));
      } else {
        if (recipe_.sources.empty() && IsFile(word)) recipe_.sources.push_back(word);
        step.add_arguments(word);
      }
    }
    return absl::OkStatus();
  }

  absl::Status AskDriver(const std::string& program) {
    CUBINET_ASSIGN_OR_RETURN(const std::string path,
                             FindProgram(program, run_.variables, &recipe_.deciding_files));
    CUBINET_ASSIGN_OR_RETURN(DriverSurroundings told, SurroundingsOfDriver(path, run_.variables));
    has_wrapper_ = RealPath(path).value_or("") != told.driver;
    recipe_.variables = std::move(told.variables);
    return absl::OkStatus();
  }

  absl::Status AddHostSteps(const NvccCommand& command) {
    if (recipe_.compiler.empty()) CUBINET_RETURN_IF_ERROR(AskDriver(command.words[0]));
    const bool compiles = command.kind == NvccCommand::kCompile;
    const NameForm form = compiles ? NameForm::kFull : NameForm::kShort;
    CommandWords words = command.words;
    const std::string output = ValueOf(words, "-o");
    Step first;
    first.set_preprocesses(!compiles);
    for (const std::string& word : words) {
      const std::string temporary = TemporaryIn(word, scratch_);
      if (temporary.empty()) continue;
      AddFile(first, temporary, StepPath(NameInForm(temporary, form)));
      // GCC before 11 wants to see its input, even with -###.
      if (word != output) CUBINET_RETURN_IF_ERROR(ReplaceOwnFile(word, ""));
    }

    Step second;
    const std::string assembly = StepPath(absl::StrCat(kTemporaryPrefix, "0_host.s"));
    if (compiles) {
      for (const std::string& name : TakeIncluded())
        AddFile(first, name, StepPath(NameInForm(name, NameForm::kShort)));
      AddFile(first, "the assembly of " + output, assembly);
      AddFile(second, "the assembly of " + output, assembly);
      *std::next(std::ranges::find(words, "-o")) = AddOutput(second, output, ".o");
    }
    CUBINET_ASSIGN_OR_RETURN(const auto programs,
                             ProgramsOfDriver(words, run_.variables, assembly));
    if (programs.size() != (compiles ? 2 : 1))
      return CannotServe("the host compiler would stop early", words[0]);
    if (recipe_.compiler.empty()) recipe_.compiler = programs[0];
    AddHostStep(std::move(first), BaseName(programs[0][0]), programs[0], form);
    if (compiles) AddHostStep(std::move(second), "as", programs[1], form);
    return absl::OkStatus();
  }

  void AddHostStep(Step step, const std::string& name, const CommandWords& words, NameForm form) {
    step.set_tool(ToolNumber(name, words[0]));
    for (size_t i = 1; i < words.size(); ++i)
      step.add_arguments(WithTemporaryRenamed(words[i], scratch_, kTemporaryFolder, form));
    *recipe_.plan.add_steps() = std::move(step);
  }

  absl::Status AddLocal(const NvccCommand& command) {
    const std::string folder = scratch_ + "/";
    const auto want = [&](const std::string& name, NameForm form) {
      recipe_.outputs.push_back(
          {.number = numbers_[name], .path = folder + NameInForm(name, form)});
    };
    CommandWords words;
    for (const std::string& word : command.words) {
      words.push_back(WithTemporaryRenamed(word, scratch_, folder, NameForm::kFull));
      const std::string temporary = TemporaryIn(word, scratch_);
      if (temporary.empty()) continue;
      const auto [number, is_new] = NumberAndIsNew(temporary);
      if (is_new) recipe_.given_paths[number] = words.back();
      if (!is_new) want(temporary, NameForm::kFull);
    }
    if (command.kind == NvccCommand::kPreprocess) {
      recipe_.before.push_back(std::move(words));
      return absl::OkStatus();
    }
    for (const std::string& name : TakeIncluded()) want(name, NameForm::kShort);
    recipe_.after.push_back(std::move(words));
    return absl::OkStatus();
  }

  std::set<std::string> TakeIncluded() {
    std::set<std::string> names = std::exchange(included_, {});
    std::erase_if(names, [&](const std::string& name) { return !numbers_.contains(name); });
    return names;
  }

  // cicc writes megabytes that nobody reads. An output stays if another target's file of its name
  // is read, or the key of a target's step would depend on whether it is the last.
  void DropUnreadOutputs() {
    std::set<uint32_t> read;
    for (const Recipe::Output& output : recipe_.outputs) read.insert(output.number);
    for (const Step& step : recipe_.plan.steps()) {
      for (const v1::Plan::Temporary& input : step.inputs()) read.insert(input.number());
    }
    std::set<std::string> kept;
    for (const Step& step : recipe_.plan.steps()) {
      for (const v1::Plan::Temporary& output : step.outputs()) {
        if (read.contains(output.number()) || step.preprocesses()) kept.insert(output.path());
      }
    }
    for (Step& step : *recipe_.plan.mutable_steps()) {
      Temporaries& outputs = *step.mutable_outputs();
      const auto is_unread = [&](const v1::Plan::Temporary& output) {
        return !kept.contains(output.path());
      };
      outputs.erase(std::remove_if(outputs.begin(), outputs.end(), is_unread), outputs.end());
    }
  }

  void MarkLineNumbersIdle(Recipe::Host host) {
    const auto records_lines = [](const Step& step) {
      return std::ranges::any_of(step.arguments(), RecordsLines);
    };
    if (host == Recipe::Host::kLocal || std::ranges::any_of(recipe_.plan.steps(), records_lines))
      return;
    for (Step& step : *recipe_.plan.mutable_steps())
      step.set_ignores_line_numbers(tools_[step.tool()].first == "cicc");
  }

  absl::Status DescribeTools(const ClientCache& cache) {
    // On a new machine this hashes 200 MB.
    std::vector<std::future<absl::StatusOr<ToolParts>>> described;
    for (const auto& [name, program] : tools_) {
      const Variables& variables = FindToolRow(name)->is_host ? recipe_.variables : run_.variables;
      CUBINET_ASSIGN_OR_RETURN(const std::string path,
                               FindProgram(program, variables, &recipe_.deciding_files));
      // GCC reads its specs from the folder of the compiler proper.
      recipe_.deciding_files.push_back(ParentOf(path));
      described.push_back(std::async(std::launch::async, ToolParts::Of, name, path,
                                     std::cref(variables), std::cref(cache)));
    }
    for (auto& future : described) {
      CUBINET_ASSIGN_OR_RETURN(ToolParts parts, future.get());
      for (int i = 0; i < parts.tool.files_size(); ++i) {
        recipe_.tool_paths[parts.tool.files(i)] = parts.paths[i];
        recipe_.deciding_files.push_back(parts.paths[i]);
      }
      *recipe_.plan.add_tools() = std::move(parts.tool);
    }
    return absl::OkStatus();
  }

  const DryRun& run_;
  const std::string& scratch_;
  Recipe recipe_;
  // By nvcc's name for a temporary, or the path of an output.
  std::map<std::string, uint32_t> numbers_;
  // The temporaries that the next compile of host code will include.
  std::set<std::string> included_;
  // Each tool's name, and the program as its command names it.
  std::vector<std::pair<std::string, std::string>> tools_;
  bool has_wrapper_ = false;
  // The host compiler gets a source as it is.
  bool compiles_source_ = false;
};

}  // namespace

absl::StatusOr<Recipe> Recipe::Of(const DryRun& run, Host host, const std::string& scratch,
                                  const ClientCache& cache) {
  return Builder(run, scratch).Build(host, cache);
}

}  // namespace cubinet
