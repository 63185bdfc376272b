#include "formats/ptx.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "formats/kernel_name.h"

namespace cubinet {
namespace {

// The length of the comment or string at the start of `text`, or 0.
size_t CommentOrStringLength(absl::string_view text) {
  const auto through = [&](absl::string_view end, size_t from) {
    const size_t at = text.find(end, from);
    return at == absl::string_view::npos ? text.size() : at + end.size();
  };
  if (text[0] == '"') return std::min(text.find_first_of("\"\n", 1), text.size() - 1) + 1;
  if (text[0] != '/') return 0;
  if (absl::StartsWith(text, "//")) return through("\n", 2);
  return absl::StartsWith(text, "/*") ? through("*/", 2) : 0;
}

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%'; }

// Words, directives and single punctuation marks. Empty at the end.
class Tokens {
 public:
  explicit Tokens(absl::string_view text) : rest_(text) { Take(); }

  absl::string_view Peek() const { return next_; }

  absl::string_view Take() {
    const absl::string_view taken = next_;
    while (!rest_.empty()) {
      const size_t skip = absl::ascii_isspace(rest_[0]) ? 1 : CommentOrStringLength(rest_);
      if (skip == 0) break;
      rest_.remove_prefix(skip);
    }
    size_t size = std::min<size_t>(1, rest_.size());
    if (size == 1 && (rest_[0] == '.' || IsWordCharacter(rest_[0]))) {
      const bool number = absl::ascii_isdigit(rest_[0]);
      while (size < rest_.size() &&
             (IsWordCharacter(rest_[size]) || (number && rest_[size] == '.'))) {
        ++size;
      }
    }
    next_ = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool TakeIf(absl::string_view token) { return next_ == token && !Take().empty(); }

  uint32_t TakeNumber() {
    const absl::string_view token = Take();
    uint32_t value = 0;
    const bool hex = absl::StartsWith(token, "0x");
    return (hex ? absl::SimpleHexAtoi(token, &value) : absl::SimpleAtoi(token, &value)) ? value : 0;
  }

  std::array<uint32_t, 3> TakeShape() {
    std::array<uint32_t, 3> shape = {TakeNumber(), 1, 1};
    for (size_t axis = 1; axis < 3 && TakeIf(","); ++axis) shape[axis] = TakeNumber();
    return shape;
  }

 private:
  absl::string_view rest_;
  absl::string_view next_;
};

// 4 for ".u32"; 0 if `token` is no type.
uint32_t TypeSize(absl::string_view token) {
  uint32_t bits = 0;
  const bool is_type = token.size() > 2 && token[0] == '.' && absl::StrContains("busf", token[1]) &&
                       absl::SimpleAtoi(token.substr(2), &bits);
  return is_type ? bits / 8 : 0;
}

std::vector<Parameter> TakeParameters(Tokens& tokens) {
  std::vector<Parameter> parameters;
  uint32_t end = 0;
  while (tokens.TakeIf(".param")) {
    uint32_t element = 8;
    uint32_t count = 1;
    uint32_t alignment = 1;
    bool pointer = false;
    while (!tokens.Peek().empty() && tokens.Peek() != ")" && !tokens.TakeIf(",")) {
      const absl::string_view token = tokens.Take();
      if (token == ".ptr") pointer = true;
      // After .ptr, the alignment is that of what is pointed to.
      if (token == ".align" && !pointer) alignment = tokens.TakeNumber();
      if (token == "[") count *= tokens.TakeNumber();
      if (TypeSize(token) != 0) element = TypeSize(token);
    }
    alignment = std::max(alignment, element);
    parameters.push_back({(end + alignment - 1) / alignment * alignment, element * count});
    end = parameters.back().offset + parameters.back().size;
  }
  return parameters;
}

// Nothing for a declaration without a body.
std::optional<KernelInfo> TakeEntry(Tokens& tokens) {
  KernelInfo kernel{.symbol = std::string(tokens.Take())};
  kernel.name = KernelNameOf(kernel.symbol);
  if (tokens.TakeIf("(")) kernel.params = TakeParameters(tokens);
  while (!tokens.Peek().empty() && !tokens.TakeIf(";")) {
    const absl::string_view token = tokens.Take();
    if (token == "{") return kernel;
    if (token == ".pragma") tokens.TakeIf(";");
    if (token == ".reqntid") kernel.required_block = tokens.TakeShape();
    if (token == ".reqnctapercluster") kernel.required_cluster = tokens.TakeShape();
    if (token == ".maxntid") {
      const auto [x, y, z] = tokens.TakeShape();
      kernel.max_threads = x * y * z;
    }
  }
  return std::nullopt;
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
  for (Tokens tokens(text); !tokens.Peek().empty();) {
    const absl::string_view token = tokens.Take();
    if (token == ".version" && info.version_line == 0) {
      info.version = VersionNumber(tokens.Take());
      info.version_line = 1 + std::count(text.data(), token.data(), '\n');
    } else if (token == ".target" && !target) {
      if (const auto parsed = Target::Parse(tokens.Take()); parsed.ok()) target = *parsed;
    } else if (token == ".entry") {
      if (auto kernel = TakeEntry(tokens)) info.kernels.push_back(*std::move(kernel));
    }
  }
  if (info.version == 0 || !target) return Rejected("not PTX: it needs a .version and a .target");
  info.target = *target;
  for (KernelInfo& kernel : info.kernels) kernel.target = *target;
  std::ranges::sort(info.kernels, {}, &KernelInfo::symbol);
  return info;
}

std::string PtxVersionName(int version) { return absl::StrCat(version / 10, ".", version % 10); }

std::string CudaReleaseOfPtx(int version) {
  if (version < 70 || version > 95 || version == 79 || version == 89) return "";
  // PTX 8.6 came with CUDA 12.7, which was never released on its own.
  if (version == 86 || version == 87) return "12.8";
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
