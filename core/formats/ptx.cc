#include "core/formats/ptx.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/formats/call_graph.h"
#include "core/formats/dynamic_shared.h"
#include "core/formats/kernel_name.h"
#include "core/formats/parameter_types.h"
#include "core/formats/ptx_body.h"

namespace cubinet {
namespace {

// 4 for ".u32"; 0 if `token` is no type.
uint32_t TypeSize(absl::string_view token) {
  uint32_t bits = 0;
  const bool is_type = token.size() > 2 && token[0] == '.' && absl::StrContains("busf", token[1]) &&
                       absl::SimpleAtoi(token.substr(2), &bits);
  return is_type ? bits / 8 : 0;
}

Parameter::Kind KindOfType(absl::string_view type) {
  if (type[1] == 'f') return Parameter::Kind::kFloat;
  return type[1] == 'b' ? Parameter::Kind::kBytes : Parameter::Kind::kInteger;
}

// Appends to the kernel's parameters, and returns their names.
std::vector<absl::string_view> TakeParameters(PtxTokens& tokens,
                                              std::vector<Parameter>& parameters) {
  std::vector<absl::string_view> names;
  uint32_t end = 0;
  while (tokens.TakeIf(".param")) {
    Parameter parameter{.alignment = 1};
    absl::string_view& name = names.emplace_back();
    uint32_t element = 8;
    uint32_t count = 1;
    bool pointer = false;
    while (!tokens.Peek().empty() && tokens.Peek() != ")" && !tokens.TakeIf(",")) {
      const absl::string_view token = tokens.Take();
      if (token == ".ptr") {
        pointer = true;
      } else if (token == ".align") {
        // After .ptr, the alignment is that of what is pointed to.
        const uint32_t alignment = tokens.TakeNumber();
        if (!pointer) parameter.alignment = alignment;
      } else if (token == "[") {
        count *= tokens.TakeNumber();
        parameter.kind = Parameter::Kind::kBytes;
      } else if (TypeSize(token) != 0) {
        element = TypeSize(token);
        parameter.kind = KindOfType(token);
      } else if (token[0] != '.' && token != "]") {
        name = token;
      }
    }
    if (pointer) parameter.kind = Parameter::Kind::kPointer;
    parameter.alignment = std::max(parameter.alignment, element);
    parameter.offset = (end + parameter.alignment - 1) / parameter.alignment * parameter.alignment;
    parameter.size = element * count;
    end = parameter.offset + parameter.size;
    parameters.push_back(parameter);
  }
  return names;
}

// Takes what follows .entry or .func. Nothing for a declaration without a body.
std::optional<PtxBody> TakeFunction(PtxTokens& tokens, KernelInfo& kernel) {
  // A .func has its attributes and results in front of its name.
  while (tokens.Peek() == "(" || absl::StartsWith(tokens.Peek(), ".")) {
    while (!tokens.Peek().empty() && !tokens.TakeIf(")")) tokens.Take();
  }
  kernel.symbol = std::string(tokens.Take());
  std::vector<absl::string_view> names;
  if (tokens.TakeIf("(")) names = TakeParameters(tokens, kernel.params);
  while (!tokens.TakeIf("{")) {
    const absl::string_view token = tokens.Take();
    if (token.empty() || token == ";") return std::nullopt;
    // A pragma's semicolon does not end the declaration.
    if (token == ".pragma") tokens.TakeIf(";");
    if (token == ".reqntid") kernel.required_block = tokens.TakeShape();
    if (token == ".reqnctapercluster") kernel.required_cluster = tokens.TakeShape();
    if (token == ".blocksareclusters") kernel.grid_counts_clusters = true;
    if (token == ".maxntid") {
      const auto [x, y, z] = tokens.TakeShape();
      kernel.max_threads = x * y * z;
    }
  }
  PtxBody body = TakePtxBody(tokens);
  for (size_t i = 0; i < names.size(); ++i) {
    Parameter& parameter = kernel.params[i];
    if (parameter.kind == Parameter::Kind::kInteger && parameter.size == 8 &&
        body.address_parameters.contains(names[i])) {
      parameter.kind = Parameter::Kind::kPointer;
    }
  }
  return body;
}

DynamicSharedSizes DynamicSharedNotes(absl::string_view text) {
  DynamicSharedSizes sizes;
  for (size_t at = text.find(kDynamicSharedPrefix); at != absl::string_view::npos;) {
    const size_t end = text.find_first_of("; \t\r\n", at);
    NoteDynamicShared(text.substr(at, end - at), sizes);
    at = text.find(kDynamicSharedPrefix, end);
  }
  return sizes;
}

// Counts the instructions of a kernel and of each function that it may call, as in "add.s32=2
// ret=1". A function counts once, however often it is called.
std::string InstructionsOf(const std::string& kernel,
                           const std::map<std::string, PtxBody, std::less<>>& bodies) {
  std::map<absl::string_view, uint64_t> counts;
  std::set<absl::string_view> seen = {kernel};
  std::vector<absl::string_view> pending = {kernel};
  while (!pending.empty()) {
    const auto body = bodies.find(pending.back());
    pending.pop_back();
    if (body == bodies.end()) continue;
    for (const auto& [opcode, count] : body->second.instructions) counts[opcode] += count;
    for (const absl::string_view callee : body->second.callees) {
      if (seen.insert(callee).second) pending.push_back(callee);
    }
  }
  return absl::StrJoin(counts, " ", absl::PairFormatter("="));
}

int VersionNumber(absl::string_view token) {
  const size_t dot = token.find('.');
  uint32_t major = 0;
  uint32_t minor = 0;
  if (dot == absl::string_view::npos || !absl::SimpleAtoi(token.substr(0, dot), &major) ||
      !absl::SimpleAtoi(token.substr(dot + 1), &minor) || major > 999 || minor > 9) {
    return 0;
  }
  return static_cast<int>(major * 10 + minor);
}

}  // namespace

absl::StatusOr<PtxInfo> ReadPtx(absl::string_view text) {
  PtxInfo info;
  std::optional<Target> target;
  CallGraph<std::string> calls;
  std::map<std::string, PtxBody, std::less<>> bodies;
  for (PtxTokens tokens(text); !tokens.Peek().empty();) {
    const absl::string_view token = tokens.Take();
    if (token == ".version" && info.version_line == 0) {
      info.version = VersionNumber(tokens.Take());
      info.version_line = 1 + std::count(text.data(), token.data(), '\n');
    } else if (token == ".target" && !target) {
      if (const auto parsed = Target::Parse(tokens.Take()); parsed.ok()) target = *parsed;
    } else if (token == ".entry" || token == ".func") {
      KernelInfo function;
      std::optional<PtxBody> body = TakeFunction(tokens, function);
      if (!body) continue;
      for (const absl::string_view callee : body->callees) {
        calls.AddCall(function.symbol, std::string(callee));
      }
      if (body->waits_for_predecessor) calls.Mark(function.symbol);
      bodies[function.symbol] = *std::move(body);
      if (token == ".entry") info.kernels.push_back(std::move(function));
    }
  }
  if (info.version == 0 || !target) return Rejected("not PTX: it needs a .version and a .target");
  info.target = *target;
  const std::set<std::string> waiting = calls.MarkedAndTheirCallers();
  const auto dynamic_shared = DynamicSharedNotes(text);
  for (KernelInfo& kernel : info.kernels) {
    kernel.name = KernelNameOf(kernel.symbol);
    kernel.target = *target;
    kernel.waits_for_predecessor = waiting.contains(kernel.symbol);
    if (const auto note = dynamic_shared.find(kernel.symbol); note != dynamic_shared.end()) {
      kernel.dynamic_shared_bytes = note->second;
    }
    kernel.ptx_instructions = InstructionsOf(kernel.symbol, bodies);
    AddParameterTypes(kernel.symbol, kernel);
  }
  std::ranges::sort(info.kernels, {}, &KernelInfo::symbol);
  return info;
}

std::string PtxVersionName(int version) { return absl::StrCat(version / 10, ".", version % 10); }

std::string CudaReleaseOfPtx(int version) {
  if (version < 70 || version > 95 || version == 79 || version == 89) return "";
  // PTX 8.6 came with CUDA 12.7, which was never released on its own.
  if (version == 86 || version == 87) return "12.8";
  // Otherwise the numbers rise together: PTX 7.0 came with CUDA 11.0, and PTX 9.0 with 13.0.
  return version == 88 ? "12.9" : PtxVersionName(version + 40);
}

std::string WithAsciiComments(std::string text) {
  for (size_t at = 0; at < text.size();) {
    const size_t end = at + CommentOrStringLength(absl::string_view(text).substr(at));
    if (end == at) ++at;
    for (; at < end; ++at) {
      if (!absl::ascii_isascii(text[at])) text[at] = '?';
    }
  }
  return text;
}

}  // namespace cubinet
