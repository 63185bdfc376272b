#include "server/plans/late_fatbin.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "plan/recorded_places.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

using Step = v1::Plan::Step;
using Temporary = v1::Plan::Temporary;

// For each temporary, the steps that read it.
using Readers = std::multimap<uint32_t, int>;

// Null unless one step alone reads the step's one output, and runs that tool.
Step* OnlyReader(v1::Plan& plan, const Readers& readers, const Step& step, absl::string_view tool) {
  if (step.outputs_size() != 1) return nullptr;
  const uint32_t number = step.outputs(0).number();
  if (readers.count(number) != 1 || std::ranges::count(plan.wanted(), number) != 0) return nullptr;
  Step* reader = plan.mutable_steps(readers.find(number)->second);
  return ToolOf(plan, *reader).name() == tool ? reader : nullptr;
}

// Debug info would give the size of the data, and link-time code would outlive its file.
bool RecordsNothing(const Step& step) {
  return std::ranges::all_of(step.arguments(), [](const std::string& argument) {
    return RecordedBy(argument) == Records::kNothing;
  });
}

Step FrameStep(const Step& fatbinary, uint32_t output_number) {
  Step frame;
  frame.set_tool(fatbinary.tool());
  frame.set_fatbin_part(v1::Plan::FATBIN_PART_FRAME);
  for (const std::string& argument : fatbinary.arguments()) {
    if (!absl::StartsWith(argument, "--image")) frame.add_arguments(argument);
  }
  *frame.add_outputs() = fatbinary.outputs(0);
  frame.mutable_outputs(0)->set_number(output_number);
  return frame;
}

uint32_t LargestNumber(const v1::Plan& plan) {
  uint32_t largest = 0;
  for (const auto& [number, digest] : plan.given()) largest = std::max(largest, number);
  for (const Step& step : plan.steps()) {
    for (const Temporary& output : step.outputs()) largest = std::max(largest, output.number());
  }
  return largest;
}

// For a line such as ".quad 0x00100001ba55ed50, 0x0000000000000000\n", with its quotes.
bool TakeData(absl::string_view numbers, std::string& data) {
  if (!absl::ConsumeSuffix(&numbers, R"(\n")")) return false;
  for (const absl::string_view text : absl::StrSplit(numbers, ',')) {
    uint64_t number = 0;
    if (!absl::StartsWith(absl::StripAsciiWhitespace(text), "0x") ||
        !absl::SimpleHexAtoi(text, &number))
      return false;
    // CUDA runs only on little-endian machines.
    data.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  return true;
}

}  // namespace

std::optional<v1::Plan> WithLateFatbins(const v1::Plan& plan) {
  Readers readers;
  for (int i = 0; i < plan.steps_size(); ++i) {
    for (const Temporary& input : plan.steps(i).inputs()) readers.emplace(input.number(), i);
  }
  uint32_t last_number = LargestNumber(plan);
  if (last_number > UINT32_MAX / 2) return std::nullopt;

  v1::Plan late = plan;
  std::map<int, Step> frames;
  for (int i = 0; i < late.steps_size(); ++i) {
    Step& fatbinary = *late.mutable_steps(i);
    if (ToolOf(late, fatbinary).name() != "fatbinary") continue;
    Step* compiler = OnlyReader(late, readers, fatbinary, "cc1plus");
    Step* assembler = compiler != nullptr ? OnlyReader(late, readers, *compiler, "as") : nullptr;
    if (assembler == nullptr || assembler->inputs_size() != 1 || !RecordsNothing(*compiler) ||
        !RecordsNothing(*assembler))
      continue;

    const uint32_t data_number = fatbinary.outputs(0).number();
    ++last_number;
    frames[i] = FrameStep(fatbinary, last_number);
    fatbinary.set_fatbin_part(v1::Plan::FATBIN_PART_DATA);
    std::ranges::find(*compiler->mutable_inputs(), data_number, &Temporary::number)
        ->set_number(last_number);
    compiler->set_ignores_line_numbers(true);
    // The data's code digest is that of its frame.
    assembler->set_ignores_line_numbers(false);
    Temporary& data = *assembler->add_inputs();
    data.set_number(data_number);
    data.set_path(kFatbinDataPath);
  }
  if (frames.empty()) return std::nullopt;

  google::protobuf::RepeatedPtrField<Step> steps;
  for (int i = 0; i < late.steps_size(); ++i) {
    if (frames.contains(i)) *steps.Add() = std::move(frames[i]);
    *steps.Add() = std::move(*late.mutable_steps(i));
  }
  late.mutable_steps()->Swap(&steps);
  return late;
}

std::optional<EmbeddedFatbin> EmbeddedFatbin::Read(absl::string_view text) {
  EmbeddedFatbin parts;
  bool was_data = false;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const bool is_data = absl::ConsumePrefix(&line, "\".quad ");
    if (is_data && !was_data) {
      if (!parts.data.empty()) return std::nullopt;
      absl::StrAppend(&parts.frame, R"(".incbin \")", kFatbinDataPath, R"(\"\n")", "\n");
    }
    was_data = is_data;
    if (is_data) {
      if (!TakeData(line, parts.data)) return std::nullopt;
    } else if (absl::StartsWith(line, "extern const unsigned long long fatbinData[")) {
      parts.frame += "extern const unsigned long long fatbinData[];\n";
    } else {
      absl::StrAppend(&parts.frame, line, "\n");
    }
  }
  if (parts.data.empty()) return std::nullopt;
  return parts;
}

}  // namespace cubinet
