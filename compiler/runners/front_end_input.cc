#include "compiler/runners/front_end_input.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/job/front_end_calls.h"
#include "core/base/paths.h"
#include "core/formats/line_markers.h"

namespace cubinet {
namespace {

// The common header of a project is included by the source, or by a header or two in between.
constexpr size_t kDeepestCut = 3;
// A source's own header often has a few declarations after the large one that all share.
constexpr size_t kLargeHeader = size_t{256} << 10;
constexpr size_t kFewDeclarations = size_t{64} << 10;
constexpr size_t kMaxCuts = 4096;

using LateNames = std::array<std::string, kLateNameCount>;

std::string Placeholder(LateName name) { return PlaceholderOf(name).data(); }

// Its output is no text in which a placeholder would be seen.
bool HidesNames(const std::string& tool, const std::string& argument) {
  return tool == "cicc" && (argument == "-g" || argument == "-lto" || argument == "-olto" ||
                            absl::StartsWith(argument, "--emit-"));
}

// For an option whose value the tool copies into its results, and uses for nothing before the end.
std::optional<LateName> LateNameAfter(const std::string& option) {
  if (option == "--orig_src_file_name") return kSourceName;
  if (option == "--orig_src_path_name") return kSourcePath;
  if (option == "--include_file_name") return kIncludedFatbin;
  if (option == "--stub_file_name") return kStubsFile;
  return std::nullopt;
}

// For one whose value it only opens.
bool TakesPath(const std::string& option) {
  return option == "--gen_c_file_name" || option == "--gen_device_file_name" ||
         option == "--module_id_file_name" || option == "-o";
}

// False if an option stands twice.
bool ReplaceArguments(const FrontEndJob& job, FrontEndInput& input, LateNames& names) {
  std::string option;
  for (const std::string& argument : job.step.arguments) {
    std::string& replaced = input.arguments.emplace_back(argument);
    if (const std::optional<LateName> name = LateNameAfter(option)) {
      if (!names[*name].empty()) return false;
      names[*name] = argument;
      replaced = Placeholder(*name);
    } else if (argument == job.text_path || TakesPath(option)) {
      replaced = absl::StrCat("/tmp/", std::string(kPlaceholderWord), input.real_paths.size(),
                              LowerCaseExtension(argument));
      input.real_paths[replaced] = argument;
      if (argument == job.text_path) input.text_path = replaced;
    }
    option = argument;
  }
  return true;
}

// Writes the text after its first line. Of the markers between two lines of code only the last
// stays, as a plain one: the tools take no note of entering and leaving files.
class TextWriter {
 public:
  TextWriter(absl::string_view source, FrontEndInput& input) : source_(source), input_(input) {}

  void Add(absl::string_view line) {
    const bool is_literal = literals_.NextIsLiteral();
    const std::optional<LineMarker> marker = is_literal ? std::nullopt : LineMarker::Parse(line);
    // With -g, GCC names the working directory like that.
    if (marker && !absl::EndsWith(marker->file, "//")) {
      AddMarker(*marker);
    } else if (!is_literal && absl::StripLeadingAsciiWhitespace(line).empty()) {
      gap_.append(line.data(), line.size()).push_back('\n');
    } else {
      AddCode(line);
    }
  }

  void Finish() {
    if (input_.bind_offset == 0) input_.bind_offset = input_.text.size();
    // The order to bind comes with more text, so there must be some.
    if (input_.bind_offset == input_.text.size() && gap_.empty()) gap_ = "\n";
    EndGap();
    const std::vector<size_t>& cuts = input_.cuts;
    size_t& cut = input_.likeliest_cut;
    const auto suits = [&] {
      return follows_large_header_[cut] && cuts.back() - cuts[cut] < kFewDeclarations;
    };
    while (cut + 1 < cuts.size() && !suits()) ++cut;
  }

 private:
  void AddMarker(const LineMarker& marker) {
    if (marker.enters) starts_of_headers_.push_back(input_.text.size());
    if (marker.returns && !starts_of_headers_.empty()) {
      const size_t size = input_.text.size() - starts_of_headers_.back();
      starts_of_headers_.pop_back();
      if (starts_of_headers_.size() <= kDeepestCut) size_of_ended_header_ = size;
    }
    is_in_source_ = marker.file == source_;
    gap_ =
        absl::StrCat("# ", marker.line_number, " \"", marker.file, "\"", marker.system_flags, "\n");
  }

  void AddCode(absl::string_view line) {
    if (is_in_source_ && input_.bind_offset == 0) input_.bind_offset = input_.text.size();
    EndGap();
    input_.text.append(line.data(), line.size()).push_back('\n');
    literals_.Pass(line);
    if (input_.search_offset == 0) input_.search_offset = input_.text.size();
  }

  void EndGap() {
    if (size_of_ended_header_ != 0 && input_.cuts.size() < kMaxCuts) {
      input_.cuts.push_back(input_.text.size());
      follows_large_header_.push_back(size_of_ended_header_ >= kLargeHeader);
    }
    size_of_ended_header_ = 0;
    input_.text += gap_;
    gap_.clear();
  }

  const absl::string_view source_;
  FrontEndInput& input_;
  LiteralLines literals_;
  // The last marker since the last line of code, and the empty lines after it.
  std::string gap_;
  // Of those that are open, and of the outermost that has ended in this gap.
  std::vector<size_t> starts_of_headers_;
  size_t size_of_ended_header_ = 0;
  // For each cut.
  std::vector<bool> follows_large_header_;
  bool is_in_source_ = true;
};

}  // namespace

FrontEndInput FrontEndInput::Plain(const FrontEndJob& job) {
  return {
      .arguments = job.step.arguments, .text = std::string(job.text), .text_path = job.text_path};
}

std::optional<FrontEndInput> FrontEndInput::Neutral(const FrontEndJob& job) {
  const size_t first_end = job.text.find('\n');
  const std::optional<LineMarker> first = LineMarker::Parse(job.text.substr(0, first_end));
  const auto hides_names = std::bind_front(HidesNames, job.step.name);
  // The tool would have undone an escape in the name.
  if (!first || absl::StrContains(first->file, '\\') || job.text.back() != '\n' ||
      std::ranges::any_of(job.step.arguments, hides_names))
    return std::nullopt;

  FrontEndInput input;
  LateNames names;
  names[kNameInFirstLine] = std::string(first->file);
  if (!ReplaceArguments(job, input, names) || input.text_path.empty()) return std::nullopt;
  for (const std::string& name : names) {
    if (name.size() > kMaxLateName || absl::StrContains(name, '\0')) return std::nullopt;
    input.late_names.append(name).push_back('\0');
  }

  input.text.reserve(job.text.size() + kPlaceholderSize);
  absl::StrAppend(&input.text, "# ", first->line_number, " \"", Placeholder(kNameInFirstLine), "\"",
                  first->system_flags, "\n");
  TextWriter writer(first->file, input);
  absl::string_view rest = job.text.substr(first_end + 1);
  if (!rest.empty()) rest.remove_suffix(1);
  for (const absl::string_view line : absl::StrSplit(rest, '\n')) writer.Add(line);
  writer.Finish();
  if (input.search_offset == 0 || input.bind_offset < input.search_offset) return std::nullopt;
  return input;
}

}  // namespace cubinet
