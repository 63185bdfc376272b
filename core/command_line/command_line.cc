#include "core/command_line/command_line.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/base/toml.h"

namespace cubinet {
namespace {

// Empty if it is good. CLI11's own exception would not name the option.
std::string CheckFlagValue(const std::string& text) {
  // Up to release 2.3, CLI11 throws. Later ones set errno.
  try {
    errno = 0;
    CLI::detail::to_flag_value(text);
    if (errno == 0) return "";
  } catch (const std::logic_error&) {  // NOLINT(bugprone-empty-catch)
  }
  return "'" + text + "' is neither true nor false";
}

// Names the value in the help, and makes a positional argument required.
CLI::Option* Describe(CLI::Option* option, const std::string& kind) {
  option->type_name(kind);
  if (option->get_positional()) option->required();
  return option;
}

// Its options if `word` looks like one, or else its subcommands.
std::vector<std::string> WordsLike(const std::string& word, const CLI::App& command) {
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* each : command.get_subcommands({})) known.push_back(each->get_name());
  }
  return known;
}

// Reads a TOML file with toml++, and gives CLI11 the values. This replaces CLI11's own reader,
// which knows only a part of TOML. CLI11 takes errors as exceptions, and Run() catches them.
class TomlOptions : public CLI::ConfigTOML {
 public:
  explicit TomlOptions(const CLI::App& command) : command_(command) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    const auto text = CleanText("configuration", std::string(std::istreambuf_iterator(input), {}));
    const absl::StatusOr<toml::table> file = text.ok() ? ParseToml(*text, "line ") : text.status();
    if (!file.ok()) throw CLI::ConfigError(std::string(file.status().message()));
    const std::vector<std::string> known = WordsLike("-", command_);
    std::vector<CLI::ConfigItem> items;
    for (const auto& [key, value] : *file) {
      CLI::ConfigItem item{.name = std::string(key.str())};
      if (value.is_table()) Refuse(key.source(), "options stand under no [heading]");
      if (std::ranges::count(known, "--" + item.name) == 0)
        Refuse(key.source(), "--help lists no option " + item.name + "; the nearest is " +
                                 NearestWord("--" + item.name, known).substr(2));
      if (const toml::array* list = value.as_array()) {
        for (const toml::node& each : *list) item.inputs.push_back(TextOf(each));
      } else {
        item.inputs = {TextOf(value)};
      }
      if (!item.inputs.empty()) items.push_back(std::move(item));
    }
    return items;
  }

 private:
  // As it would stand on the command line.
  static std::string TextOf(const toml::node& value) {
    if (const auto* text = value.as_string()) return text->get();
    if (const auto* number = value.as_integer()) return absl::StrCat(number->get());
    if (const auto* truth = value.as_boolean()) return truth->get() ? "true" : "false";
    Refuse(value.source(), "a value is a text in quotes, a whole number, true or false");
  }

  [[noreturn]] static void Refuse(const toml::source_region& where, const std::string& why) {
    throw CLI::ConfigError(absl::StrCat("line ", where.begin.line, ": ", why));
  }

  const CLI::App& command_;
};

// Some of nvcc's options look nothing like ours.
std::string OptionLike(const std::string& word, const CLI::App& command) {
  static const std::map<std::string, std::string> kOurs = {
      {"-arch", "--target"},
      {"--gpu-architecture", "--target"},
      {"-gencode", "--target"},
      {"--generate-code", "--target"},
      {"-Xptxas", "--ptxas-option"},
      {"-cubin", "--emit"},
      {"-fatbin", "--emit"},
      {"-ptx", "--emit"},
      {"-isystem", "-I"},
      {"--include-path", "-I"},
      {"--define-macro", "-D"},
      {"-Xcompiler", "--nvcc-option"},
      {"--compiler-options", "--nvcc-option"},
      {"--expt-relaxed-constexpr", "--nvcc-option"},
      {"--expt-extended-lambda", "--nvcc-option"},
      {"--extended-lambda", "--nvcc-option"}};
  const auto ours = kOurs.find(word);
  if (ours != kOurs.end() && command.get_option_no_throw(ours->second) != nullptr)
    return ours->second;
  return NearestWord(word, WordsLike(word, command));
}

// The message for the first word that no command took.
std::string UnknownWordMessage(const CLI::App& program) {
  const CLI::App* command = &program;
  std::string path = program.get_name();
  while (command->remaining().empty() && !command->get_subcommands().empty()) {
    command = command->get_subcommands()[0];
    path += " " + command->get_name();
  }
  const std::string word = command->remaining().empty() ? "" : command->remaining()[0];
  if (command->get_name() == "exec")
    return path + " does not take '" + word + "'; put -- before the command\n";
  const std::vector<std::string> known = WordsLike(word, *command);
  const std::string hint =
      known.empty() ? "a list takes commas, and a flag's value follows an '='"
                    : "the nearest is " + OptionLike(word.substr(0, word.find('=')), *command);
  return path + " does not take '" + word + "'; " + hint + ". See " + path + " --help\n";
}

// The subcommands or options that the last word could become, one on each line.
std::string Completions(const CLI::App& program, const std::vector<std::string>& words) {
  const CLI::App* command = &program;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    for (const CLI::App* each : command->get_subcommands({})) {
      if (each->get_name() == words[i]) command = each;
    }
  }
  std::string lines;
  for (const std::string& known : WordsLike(words.back(), *command)) {
    if (known.starts_with(words.back())) lines += known + "\n";
  }
  return lines;
}

}  // namespace

struct CommandLine::Program {
  CLI::App app;
  std::function<int()> chosen;
};

CommandLine::CommandLine(const std::string& program, const std::string& summary)
    : program_(std::make_shared<Program>()), app_(&program_->app) {
  app_->name(program)->description(summary);
  app_->set_version_flag("--version", program + " " CUBINET_VERSION);
  app_->get_formatter()->column_width(36);
}

CommandLine::CommandLine(std::shared_ptr<Program> program, CLI::App* app)
    : program_(std::move(program)), app_(app) {}

CommandLine CommandLine::Subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(0, 1);
  return {program_, app_->add_subcommand(name, summary)->footer("")};
}

void CommandLine::Flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help)->check(CheckFlagValue);
}

void CommandLine::Flag(const std::string& names, std::optional<bool>& value,
                       const std::string& help) {
  app_->add_flag_function(
          names, [&value](int64_t count) { value = count > 0; }, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->check(CheckFlagValue);
}

void CommandLine::Option(const std::string& names, const std::string& kind, std::string& value,
                         const std::string& help) {
  Describe(app_->add_option(names, value, help), kind);
}

void CommandLine::Option(const std::string& names, const std::string& kind, uint32_t& value,
                         const std::string& help) {
  Describe(app_->add_option(names, value, help), kind);
}

void CommandLine::Option(const std::string& names, const std::string& kind,
                         std::vector<std::string>& values, const std::string& help) {
  const bool may_be_empty = names[0] == '[';
  const std::string bare_names = may_be_empty ? names.substr(1, names.size() - 2) : names;
  CLI::Option* option = Describe(app_->add_option(bare_names, values, help), kind);
  // A named option takes one value each time, or it would swallow the positional arguments after
  // it.
  option->allow_extra_args(option->get_positional());
  if (may_be_empty) option->required(false);
}

void CommandLine::Option(const std::string& names, const std::string& kind,
                         std::vector<uint32_t>& values, const std::string& help) {
  Describe(app_->add_option(names, values, help), kind)->allow_extra_args(false)->delimiter(',');
}

void CommandLine::OrderedOption(const std::string& names, const std::string& kind,
                                const std::function<void(const std::string&)>& take,
                                const std::string& help) {
  Describe(app_->add_option_function(names, take, help), kind)->trigger_on_parse();
}

void CommandLine::NonEmptyOption(const std::string& names, const std::string& kind,
                                 std::string& value, const std::string& help) {
  Describe(app_->add_option(names, value, help), kind)->check([](const std::string& text) {
    return text.empty() ? "its value is empty" : "";
  });
}

void CommandLine::SizeOption(const std::string& names, uint64_t& bytes, const std::string& help) {
  const auto to_bytes = [](const std::string& text) {
    const std::optional<uint64_t> size = ParseSize(text);
    if (!size) throw CLI::ValidationError("'" + text + "' is no size, such as 512MiB or 1.5GB");
    return absl::StrCat(*size);
  };
  app_->add_option(names, bytes, help)->transform(to_bytes)->type_name("SIZE");
}

void CommandLine::ConfigOption(const std::string& names, const std::string& help) {
  app_->set_config(names, "", help)->type_name("FILE");
  app_->config_formatter(std::make_shared<TomlOptions>(*app_));
  app_->allow_config_extras(CLI::config_extras_mode::error);
}

void CommandLine::GroupSubcommands(const std::string& heading) {
  // Until then a subcommand has its parent's heading.
  for (CLI::App* command : app_->get_subcommands({})) {
    if (command->get_group() == app_->get_group()) command->group(heading);
  }
}

void CommandLine::Section(const std::string& heading) { app_->option_defaults()->group(heading); }

void CommandLine::Examples(const std::string& text) { app_->footer("Examples:" + text); }

void CommandLine::Action(std::function<int()> action) {
  // CLI11 calls this while it parses and cannot pass on an exit status, so Run() calls the action.
  app_->callback(
      [program = program_.get(), action = std::move(action)] { program->chosen = action; });
}

int CommandLine::Run(int argc, char** argv) {
  // deploy/completion.bash asks this.
  if (argc > 2 && argv[1] == std::string("--complete")) {
    std::cout << Completions(*app_, {argv + 2, argv + argc});
    return kExitDone;
  }
  try {
    app_->parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    std::cerr << UnknownWordMessage(*app_);
    return kExitUsage;
  } catch (const CLI::ConfigError& error) {
    std::cerr << absl::StrCat(app_->get_name(), ": ", app_->get_config_ptr()->as<std::string>(),
                              ": ", error.what(), "\n");
    return kExitUsage;
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? kExitDone : kExitUsage;
  } catch (const std::logic_error& error) {
    std::cerr << app_->get_name() << ": a value cannot be read: " << error.what() << "\n";
    return kExitUsage;
  }
  if (program_->chosen) return program_->chosen();
  std::cerr << app_->help();
  return kExitUsage;
}

}  // namespace cubinet
