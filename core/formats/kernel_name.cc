#include "core/formats/kernel_name.h"

#include <csetjmp>

#include "absl/strings/match.h"

// libiberty's header clashes with glibc's declaration of basename().
extern "C" int cplus_demangle_v3_callback(  // NOLINT(readability-identifier-naming)
    const char* mangled, int options, void (*append)(const char*, size_t, void*), void* context);

namespace cubinet {
namespace {

// This is libiberty's DMGL_PARAMS.
constexpr int kWithParameters = 1;
constexpr size_t kMaxNameBytes = size_t{64} << 10;

struct Output {
  std::string text;
  std::jmp_buf give_up;
};

// A short symbol can stand for a name of exponential length, and abi::__cxa_demangle cannot be
// stopped. This demangler uses only its stack, so it is safe to jump out of.
bool DemangleInto(const char* symbol, int options, Output& output) {
  if (setjmp(output.give_up) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp)
  const auto append = [](const char* piece, size_t size, void* context) {
    auto& out = *static_cast<Output*>(context);
    out.text.append(piece, size);
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (out.text.size() > kMaxNameBytes) std::longjmp(out.give_up, 1);
  };
  return cplus_demangle_v3_callback(symbol, options, append, &output) != 0;
}

std::string DemangleWith(absl::string_view symbol, int options) {
  std::string mangled(symbol);
  Output output{};
  if (!absl::StartsWith(symbol, "_Z") || !DemangleInto(mangled.c_str(), options, output)) {
    return mangled;
  }
  return std::move(output.text);
}

}  // namespace

std::string KernelNameOf(absl::string_view symbol) { return DemangleWith(symbol, 0); }

std::string Demangle(absl::string_view symbol) { return DemangleWith(symbol, kWithParameters); }

}  // namespace cubinet
