// Runs NVRTC just as a program has called it, and keeps all that the program may ask afterwards.

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/workers/nvidia/hermetic/callers_files.h"
#include "compiler/workers/nvidia/hermetic/fixed_heap.h"
#include "compiler/workers/nvidia/tools.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

// From CUDA 12.9 on, NVRTC keeps a cache through the driver, which no job may load.
bool HasOwnCache(const Library& nvrtc) {
  int major = 0;
  int minor = 0;
  nvrtc.Call("nvrtcVersion", &major, &minor);
  return std::pair(major, minor) >= std::pair(12, 9);
}

// A job's clock stands still.
bool MentionsClock(const NvrtcCall& call, const CallersFiles& files) {
  const auto mentions = [](const std::string& text) {
    return std::ranges::any_of(std::array{"__DATE__", "__TIME__", "__TIMESTAMP__"},
                               [&](const char* macro) { return LongTextContains(text, macro); });
  };
  return mentions(call.source) || std::ranges::any_of(call.header_texts, mentions) ||
         std::ranges::any_of(call.options, mentions) ||
         std::ranges::any_of(files.read(),
                             [&](const auto& each) { return mentions(*each.second->content); });
}

void AddOutputs(const Library& nvrtc, void* program, NvrtcResult& result) {
  for (const std::string getter : kNvrtcGetters) {
    size_t size = 0;
    NvrtcResult::Answer answer{nvrtc.Call(getter + "Size", program, &size)};
    if (answer.status == Library::kNoSuchFunction) continue;
    answer.bytes.resize(size);
    if (size != 0) answer.status = nvrtc.Call(getter, program, answer.bytes.data());
    result.outputs[getter] = std::move(answer);
  }
}

void AddLoweredNames(const Library& nvrtc, void* program, Fields expressions, NvrtcResult& result) {
  expressions.emplace_back("");
  for (const std::string& expression : expressions) {
    const char* name = nullptr;
    const int status = nvrtc.Call("nvrtcGetLoweredName", program, expression.c_str(), &name);
    result.lowered_names[expression] = {status, status == kNvrtcSuccess ? name : ""};
  }
}

bool HasCode(const NvrtcResult& result) {
  // Text has its NUL byte even when it is empty.
  return std::ranges::any_of(result.outputs, [](const auto& output) {
    return output.first != kNvrtcLogGetter && output.second.bytes.size() > 1;
  });
}

absl::StatusOr<void*> CreateProgram(const Library& nvrtc, const NvrtcCall& call) {
  void* program = nullptr;
  CUBINET_RETURN_IF_ERROR(nvrtc.Require("nvrtcCreateProgram", &program, call.source.c_str(),
                                        call.name.empty() ? nullptr : call.name[0].c_str(),
                                        static_cast<int>(call.header_names.size()),
                                        CStrings(call.header_texts).data(),
                                        CStrings(call.header_names).data()));
  for (const std::string& expression : call.name_expressions)
    CUBINET_RETURN_IF_ERROR(nvrtc.Require("nvrtcAddNameExpression", program, expression.c_str()));
  return program;
}

}  // namespace

absl::StatusOr<JobResult> RunStockNvrtc(const Library& nvrtc, const Job& job) {
  std::optional<NvrtcCall> call = NvrtcCall::Decode(*job.inputs[0].content);
  if (!call) return Rejected("this is no call of NVRTC");
  if (HasOwnCache(nvrtc) && std::ranges::none_of(call->options, [](const std::string& option) {
        return absl::EndsWith(option, "-no-cache");
      })) {
    call->options.emplace_back("--no-cache");
  }
  // NVRTC holds ptxas, which needs this to give the same code each time.
  UseFixedHeap();
  CUBINET_ASSIGN_OR_RETURN(void* const program, CreateProgram(nvrtc, *call));

  // It changes while NVRTC runs, through interpose.cc.
  CallersFiles files(*call, job);  // NOLINT(misc-const-correctness)
  NvrtcResult result{.status = nvrtc.Call("nvrtcCompileProgram", program,
                                          static_cast<int>(call->options.size()),
                                          CStrings(call->options).data())};
  if (result.status != kNvrtcSuccess && result.status != kNvrtcCompilationError &&
      result.status != kNvrtcInvalidOption) {
    return absl::InternalError(absl::StrCat("NVRTC returned code ", result.status));
  }
  AddOutputs(nvrtc, program, result);
  AddLoweredNames(nvrtc, program, call->name_expressions, result);
  if (result.status == kNvrtcSuccess && !HasCode(result)) result.inexact = "gives no code";
  if (MentionsClock(*call, files)) result.inexact = "reads the clock";
  if (files.was_asked_to_write()) result.inexact = "writes a file";

  JobResult done{.accepted = true};
  for (const auto& [spelling, header] : files.read()) {
    result.read.push_back(spelling);
    done.headers_read.push_back(header->path);
  }
  for (const std::string& spelling : files.absent()) {
    result.absent.push_back(spelling);
    if (spelling.starts_with('/')) done.headers_absent.push_back(spelling.substr(1));
  }
  done.output = result.Encode();
  return done;
}

}  // namespace cubinet
