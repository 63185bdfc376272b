// Cubinet's libnvrtc. It sends each compile to the service, through an agent, and answers the
// program's questions from the result.
//
// The real library lies at real/SONAME beside this one, which depends on it. So every function that
// is not defined here is the real one. Each program is a real one too, of which this keeps a copy.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "client/libnvrtc/agent_pool.h"
#include "core/request/nvrtc_call.h"

namespace cubinet {
namespace {

// NVRTC lets only one thread at a time use a program, so this needs no lock.
struct Program {
  NvrtcCall call;
  std::string why_local;
  std::optional<NvrtcResult> served;
};

// `exec` preloads this for one program. That one's children may be linked against another NVRTC.
void KeepFromChildren(const std::string& own_path) {
  const char* value = std::getenv("LD_PRELOAD");
  std::string list = std::string(value != nullptr ? value : "") + ":";
  const size_t place = list.find(own_path + ":");
  if (place == std::string::npos) return;
  list.erase(place, own_path.size() + 1);
  if (list.empty()) {
    unsetenv("LD_PRELOAD");
  } else {
    list.pop_back();
    setenv("LD_PRELOAD", list.c_str(), 1);
  }
}

class Library {
 public:
  // It is never destroyed, since other threads may still compile while the program ends.
  static Library& Get() {
    static Library& library = *new Library();
    return library;
  }

  std::string Beside(const char* name) const { return folder_ + "/" + name; }
  std::string real_path() const { return Beside("real/" CUBINET_SONAME); }

  template <typename... Arguments>
  int CallReal(const std::string& name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(real_, name.c_str()));
    return function != nullptr ? function(arguments...) : kNvrtcInternalError;
  }

  // Null for one that was not made through this library.
  std::shared_ptr<Program> Find(void* handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = programs_.find(handle);
    return found != programs_.end() ? found->second : nullptr;
  }

  void Add(void* handle, Program program) {
    const std::scoped_lock lock(mutex_);
    programs_[handle] = std::make_shared<Program>(std::move(program));
  }

  void Remove(void* handle) {
    const std::scoped_lock lock(mutex_);
    programs_.erase(handle);
  }

 private:
  Library() {
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&Get), &own);
    const std::string path = own.dli_fname;
    folder_ = path.substr(0, path.rfind('/'));
    KeepFromChildren(path);
    real_ = dlopen(real_path().c_str(), RTLD_LAZY);
    // With a null handle, dlsym would find this library's functions, which would call themselves.
    if (real_ == nullptr) {
      std::fprintf(stderr, "cubinet: cannot open the real NVRTC: %s\n", dlerror());
      std::abort();
    }
    const auto unlock = [] { Get().mutex_.unlock(); };
    pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
  }

  std::string folder_;
  void* real_ = nullptr;
  std::mutex mutex_;
  std::map<void*, std::shared_ptr<Program>> programs_;
};

// At load, so that no fork finds it half made.
Library& library = Library::Get();

// Nothing if one is null, which only the real library may judge.
std::optional<Fields> FieldsOf(const char* const* texts, int count) {
  Fields fields;
  if (count < 0 || (count > 0 && texts == nullptr)) return std::nullopt;
  for (int i = 0; i < count; ++i) {
    if (texts[i] == nullptr) return std::nullopt;
    fields.emplace_back(texts[i]);
  }
  return fields;
}

int CompileLocally(void* handle, const Fields& options) {
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  return library.CallReal("nvrtcCompileProgram", handle, static_cast<int>(pointers.size()),
                          pointers.data());
}

// For a program that is changed after its compile. The real one must first be in the same state.
void CatchUp(void* handle, Program& program) {
  if (program.served) CompileLocally(handle, program.call.options);
  program.served.reset();
}

NvrtcResult Refusal(const std::string& message) {
  return {.status = kNvrtcInternalError,
          .outputs = {{kNvrtcLogGetter, {.bytes = message + '\n' + '\0'}}}};
}

bool IsStrict() {
  const char* value = std::getenv("CUBINET_STRICT");
  return value != nullptr && std::string_view(value) == "1";
}

// Nothing if the real library must compile it.
std::optional<NvrtcResult> AskService(const Program& program) {
  std::array<char, PATH_MAX> folder{};
  const bool has_folder = getcwd(folder.data(), folder.size()) != nullptr;
  const std::optional<Fields> answer = AskAgent(
      library.Beside("cubinet"),
      {"nvrtc", library.real_path(), folder.data(),
       has_folder ? program.why_local : "the working directory is gone", program.call.Encode()});
  if (!answer || answer->size() != 2) {
    const std::string problem = "cannot run " + library.Beside("cubinet");
    if (IsStrict())
      return Refusal("cubinet: error: CUBINET_STRICT forbids a local run, and " + problem);
    std::fprintf(stderr, "cubinet: warning: NVRTC runs locally: %s\n", problem.c_str());
    return std::nullopt;
  }
  if (answer->front() == "error") return Refusal(answer->back());
  return answer->front() == "ok" ? NvrtcResult::Decode(answer->back()) : std::nullopt;
}

// Null if the real library has the answer.
const NvrtcResult::Answer* ServedOutput(void* handle, const char* getter) {
  const std::shared_ptr<Program> program = library.Find(handle);
  if (program == nullptr || !program->served) return nullptr;
  const auto output = program->served->outputs.find(getter);
  return output != program->served->outputs.end() ? &output->second : nullptr;
}

int GetSize(const char* getter, void* handle, size_t* size) {
  const NvrtcResult::Answer* output = size != nullptr ? ServedOutput(handle, getter) : nullptr;
  if (output == nullptr) return library.CallReal(std::string(getter) + "Size", handle, size);
  if (output->status == kNvrtcSuccess) *size = output->bytes.size();
  return output->status;
}

int Get(const char* getter, void* handle, char* buffer) {
  const NvrtcResult::Answer* output = buffer != nullptr ? ServedOutput(handle, getter) : nullptr;
  if (output == nullptr) return library.CallReal(getter, handle, buffer);
  output->bytes.copy(buffer, output->bytes.size());
  return output->status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int nvrtcCreateProgram(void** handle, const char* source, const char* name, int header_count,
                       const char* const* header_texts, const char* const* header_names) {
  const int status = library.CallReal("nvrtcCreateProgram", handle, source, name, header_count,
                                      header_texts, header_names);
  if (status != kNvrtcSuccess) return status;
  std::optional<Fields> names = FieldsOf(header_names, header_count);
  std::optional<Fields> texts = FieldsOf(header_texts, header_count);
  library.Remove(*handle);
  if (source == nullptr || !names || !texts) return status;
  library.Add(*handle, {{.source = source,
                         .name = name != nullptr ? Fields{name} : Fields(),
                         .header_names = *std::move(names),
                         .header_texts = *std::move(texts)}});
  return status;
}

int nvrtcDestroyProgram(void** handle) {
  if (handle != nullptr) library.Remove(*handle);
  return library.CallReal("nvrtcDestroyProgram", handle);
}

int nvrtcAddNameExpression(void* handle, const char* expression) {
  const std::shared_ptr<Program> program = library.Find(handle);
  if (program != nullptr) CatchUp(handle, *program);
  const int status = library.CallReal("nvrtcAddNameExpression", handle, expression);
  if (program != nullptr && status == kNvrtcSuccess)
    program->call.name_expressions.emplace_back(expression);
  return status;
}

int nvrtcSetFlowCallback(void* handle, void* callback, void* payload) {
  const int status = library.CallReal("nvrtcSetFlowCallback", handle, callback, payload);
  const std::shared_ptr<Program> program = library.Find(handle);
  if (program != nullptr && status == kNvrtcSuccess)
    program->why_local = "NVRTC is to call the program back";
  return status;
}

int nvrtcCompileProgram(void* handle, int option_count, const char* const* options) {
  const std::shared_ptr<Program> program = library.Find(handle);
  std::optional<Fields> given = FieldsOf(options, option_count);
  if (program != nullptr) CatchUp(handle, *program);
  if (program == nullptr || !given)
    return library.CallReal("nvrtcCompileProgram", handle, option_count, options);
  program->call.options = *std::move(given);
  program->served = AskService(*program);
  program->why_local = "a program is compiled a second time";
  return program->served ? program->served->status : CompileLocally(handle, program->call.options);
}

int nvrtcGetLoweredName(void* handle, const char* expression, const char** name) {
  const std::shared_ptr<Program> program = library.Find(handle);
  if (program == nullptr || !program->served || !program->served->lowered_names.contains("") ||
      expression == nullptr || name == nullptr) {
    return library.CallReal("nvrtcGetLoweredName", handle, expression, name);
  }
  const auto& names = program->served->lowered_names;
  const NvrtcResult::Answer& answer = names.at(names.contains(expression) ? expression : "");
  if (answer.status == kNvrtcSuccess) *name = answer.bytes.c_str();
  return answer.status;
}

#define CUBINET_GETTER(name)                                                  \
  int name(void* handle, char* buffer) { return Get(#name, handle, buffer); } \
  int name##Size(void* handle, size_t* size) { return GetSize(#name, handle, size); }

CUBINET_GETTER(nvrtcGetCUBIN)
CUBINET_GETTER(nvrtcGetLTOIR)
CUBINET_GETTER(nvrtcGetOptiXIR)
CUBINET_GETTER(nvrtcGetProgramLog)
CUBINET_GETTER(nvrtcGetPTX)
#if CUBINET_NVRTC_MAJOR == 12
CUBINET_GETTER(nvrtcGetNVVM)
#else
CUBINET_GETTER(nvrtcGetTileIR)
#endif

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace cubinet
