#include "client/measure/kernel_arguments.h"

#include <iostream>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/runtime/status_codes.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// Of a larger array, only both ends are printed.
constexpr size_t kMostPrinted = 1024;
constexpr size_t kPrintedAtEachEnd = 8;
// As the driver aligns an allocation.
constexpr uint64_t kArrayAlignment = 256;

uint64_t Padded(uint64_t size) {
  return (size + kArrayAlignment - 1) / kArrayAlignment * kArrayAlignment;
}

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value),
          sizeof value};  // NOLINT(bugprone-sizeof-expression)
}

absl::StatusOr<Array> LoadArray(absl::string_view path) {
  const absl::StatusOr<std::string> file =
      ReadFile(std::string(path), std::numeric_limits<int64_t>::max());
  return file.ok() ? ReadNpy(*file) : Rejected(file.status().message());
}

// From "f32:4x8".
absl::StatusOr<Array> NewArray(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  CUBINET_ASSIGN_OR_RETURN(const NumberType type, NumberType::Parse(parts.first));
  std::vector<uint64_t> shape;
  for (const absl::string_view extent : absl::StrSplit(parts.second, absl::ByAnyChar("x,"))) {
    if (!absl::SimpleAtoi(extent, &shape.emplace_back()))
      return Rejected("write its type and shape as in f32:4x8");
  }
  return Array::Zeros(type, std::move(shape));
}

// The same for the same `seed`. Floats lie from -1 to 1. Integers stay under 120 apart from a
// byte's top bit, so that bytes are also finite as 8-bit floats.
absl::Status FillAtRandom(Array& array, size_t seed) {
  // Encode works on text, so only this many numbers are encoded, and elements are drawn from them.
  constexpr size_t kChoices = 4096;
  // Unmixed, a seed of 2 would give twice the numbers of a seed of 1.
  std::seed_seq mixed{seed};
  std::minstd_rand random(mixed);
  const NumberType& type = array.type;
  std::string choices;
  for (size_t i = 0; i < kChoices; ++i) {
    const bool is_float = type.kind == 'f' || type.kind == 'V';
    const unsigned integers = type.kind == 'b' ? 2 : 120;
    const double number =
        is_float ? std::uniform_real_distribution(-1.0)(random) : random() % integers;
    CUBINET_ASSIGN_OR_RETURN(std::string bytes, type.Encode(absl::StrCat(number)));
    if (type.size == 1 && type.kind != 'b' && i % 2 == 1) bytes[0] |= '\x80';
    choices += bytes;
  }
  for (size_t at = 0; at < array.bytes.size(); at += type.size)
    choices.copy(&array.bytes[at], type.size, random() % kChoices * type.size);
  return absl::OkStatus();
}

bool NamesArray(const std::string& word) {
  // A number is a number, even if a file has that name.
  double number = 0;
  if (absl::SimpleAtod(word, &number)) return false;
  return LowerCaseExtension(word) == ".npy" || absl::StrContains(word, "out:") ||
         absl::StrContains(word, "rand:") || IsFile(word);
}

void Print(const std::string& word, const Array& array) {
  const size_t size = array.type.size;
  const size_t count = array.bytes.size() / size;
  const bool whole = count <= kMostPrinted;
  const size_t row = whole && !array.shape.empty() ? array.shape.back() : count;
  std::cerr << absl::StrCat(word, " (", array.type.Name(), ", ", absl::StrJoin(array.shape, "x"),
                            ")\n");
  for (size_t i = 0; i < count; ++i) {
    if (!whole && i == kPrintedAtEachEnd) {
      std::cout << "... ";
      i = count - kPrintedAtEachEnd;
    }
    std::cout << array.type.Decode(absl::string_view(array.bytes).substr(i * size))
              << ((i + 1) % row == 0 ? "\n" : " ");
  }
}

}  // namespace

absl::Status FromRuntime(const runtime::Status& status) {
  return {FromRuntimeCode(status.code()), status.message()};
}

const cubinet_type* KernelArguments::NextParameter() const {
  return values_.size() < kernel_.param_count ? &kernel_.params[values_.size()] : nullptr;
}

void KernelArguments::Push(std::string bytes, cubinet_kind kind) {
  types_.push_back({static_cast<uint32_t>(bytes.size()), 0, kind});
  values_.push_back(std::move(bytes));
}

absl::Status KernelArguments::Add(const std::string& word) {
  absl::Status status;
  if (NextParameter() == nullptr) {
    status = Rejected("the kernel takes only ", kernel_.param_count);
  } else {
    status = NamesArray(word) ? AddArray(word) : AddNumber(word);
  }
  return status.ok() ? status : WithContext(status, absl::StrCat("argument '", word, "'"));
}

absl::Status KernelArguments::AddNumber(absl::string_view text) {
  const cubinet_type& parameter = *NextParameter();
  NumberType type{parameter.kind == CUBINET_FLOAT ? 'f' : 'u', parameter.size};
  if (const size_t colon = text.find(':'); colon != absl::string_view::npos) {
    CUBINET_ASSIGN_OR_RETURN(type, NumberType::Parse(text.substr(0, colon)));
    text.remove_prefix(colon + 1);
  } else if (parameter.kind == CUBINET_POINTER) {
    if (text != "0" && text != "null")
      return Rejected("parameter ", values_.size(),
                      " is a pointer: give a .npy file, an output or null");
    text = "0";
  } else if (parameter.kind == CUBINET_BYTES && parameter.alignment == 0 &&
             (parameter.size == 4 || parameter.size == 8)) {
    // A cubin does not record the types of its parameters.
    if (text == "null") text = "0";
    int64_t whole = 0;
    type.kind = absl::SimpleAtoi(text, &whole) ? 'i' : 'f';
    if (type.kind == 'i' && whole != 0) {
      std::cerr << absl::StrCat("cubinet: warning: the type of parameter ", values_.size(),
                                " is not known, so ", text, " goes as ", type.Name(), "; write ",
                                text, ".0 for a float\n");
    }
  } else if (parameter.kind == CUBINET_BYTES || !NumberType::Parse(type.Name()).ok()) {
    return Rejected(
        "parameter ", values_.size(), " has ", parameter.size,
        " bytes of no known type: give the type, as in f16:1.5, or the bytes, as in value:x.npy");
  } else if (text == "null" && parameter.kind == CUBINET_INTEGER && parameter.size == 8) {
    // PTX may declare a pointer that the kernel only stores or compares as an integer.
    text = "0";
  } else if (type.kind == 'u' && absl::StartsWith(text, "-")) {
    type.kind = 'i';
  }
  CUBINET_ASSIGN_OR_RETURN(std::string bytes, type.Encode(text));
  // PTX has no type for a 16-bit float parameter.
  const cubinet_kind kind = type.kind == 'f' ? CUBINET_FLOAT : CUBINET_INTEGER;
  Push(std::move(bytes), type.size == 2 ? CUBINET_BYTES : kind);
  return absl::OkStatus();
}

ArrayWord ArrayWord::Parse(absl::string_view text) {
  ArrayWord word;
  word.is_value = absl::ConsumePrefix(&text, "value:");
  if (!word.is_value) {
    word.is_memref = absl::ConsumePrefix(&text, "memref:");
    word.is_new = absl::ConsumePrefix(&text, "out:");
    word.is_output = word.is_new || absl::ConsumePrefix(&text, "inout:");
    // The name of a file that exists may have an '=' in it.
    if (word.is_output && !IsFile(std::string(text))) {
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(text, absl::MaxSplits('=', 1));
      text = parts.first;
      word.saved_as = std::string(parts.second);
    }
    word.is_random = absl::ConsumePrefix(&text, "rand:");
  }
  word.source = std::string(text);
  return word;
}

absl::Status KernelArguments::AddArray(const std::string& word) {
  const auto [text, path, is_value, is_memref, is_new, is_random, is_output] =
      ArrayWord::Parse(word);
  CUBINET_ASSIGN_OR_RETURN(Array array, is_new || is_random ? NewArray(text) : LoadArray(text));
  if (is_value) {
    Push(std::move(array.bytes), CUBINET_BYTES);
    return absl::OkStatus();
  }
  if (is_random) CUBINET_RETURN_IF_ERROR(FillAtRandom(array, arrays_.size()));
  if (const cubinet_type& parameter = *NextParameter();
      parameter.size != sizeof(void*) || parameter.kind == CUBINET_FLOAT) {
    return Rejected("parameter ", values_.size(), " is no pointer; value:", text,
                    " would pass the bytes themselves");
  }
  const auto buffer = runtime::DeviceBuffer::CopyOf(array.bytes.data(), array.bytes.size());
  CUBINET_RETURN_IF_ERROR(FromRuntime(buffer.status()));
  arrays_.push_back({*buffer, array.bytes.size(), values_.size(), is_memref ? 2U : 1U});

  Push(BytesOf(buffer->get()), CUBINET_POINTER);
  if (is_memref) {
    // MLIR's descriptor: the pointer again, an offset, the sizes and the strides.
    Push(BytesOf(buffer->get()), CUBINET_POINTER);
    Push(BytesOf(uint64_t{0}), CUBINET_INTEGER);
    for (const uint64_t extent : array.shape) Push(BytesOf(extent), CUBINET_INTEGER);
    uint64_t stride = array.bytes.size() / array.type.size;
    for (const uint64_t extent : array.shape) {
      stride /= std::max<uint64_t>(extent, 1);
      Push(BytesOf(stride), CUBINET_INTEGER);
    }
  }

  if (is_output) outputs_.push_back({word, path, std::move(array), *buffer});
  return absl::OkStatus();
}

uint64_t KernelArguments::array_bytes() const {
  uint64_t bytes = 0;
  for (const DeviceArray& array : arrays_) bytes += Padded(array.size);
  return bytes;
}

absl::Status KernelArguments::MakeSets(size_t count) {
  const auto check = [](cubinet_status status) { return FromRuntime(runtime::Status(status)); };
  for (DeviceArray& array : arrays_) {
    const uint64_t total = count * Padded(array.size);
    void* sets = nullptr;
    CUBINET_RETURN_IF_ERROR(check(cubinet_memory_allocate(total, &sets)));
    array.sets.reset(sets, cubinet_memory_free);
    CUBINET_RETURN_IF_ERROR(check(cubinet_memory_copy(sets, array.buffer.get(), array.size)));
    // Each copy doubles what is there, so that many small sets take few calls.
    for (uint64_t done = Padded(array.size); done < total; done *= 2)
      CUBINET_RETURN_IF_ERROR(check(cubinet_memory_copy(static_cast<char*>(sets) + done, sets,
                                                        std::min(done, total - done))));
  }
  set_count_ = count;
  return absl::OkStatus();
}

absl::Status KernelArguments::Launch(const runtime::Kernel& kernel,
                                     const runtime::LaunchConfig& config, size_t set) const {
  std::vector<std::string> values = values_;
  for (const DeviceArray& array : arrays_) {
    if (set_count_ == 0) break;
    const char* start =
        static_cast<char*>(array.sets.get()) + set % set_count_ * Padded(array.size);
    std::fill_n(&values[array.first_parameter], array.parameter_count, BytesOf(start));
  }
  std::vector<const void*> addresses;
  addresses.reserve(values.size());
  for (const std::string& value : values) addresses.push_back(value.data());
  const cubinet_launch_config plain = config.ToC();
  return FromRuntime(runtime::Status(
      cubinet_launch(kernel.get(), &plain, addresses.data(), types_.data(), types_.size())));
}

absl::Status KernelArguments::Run(const runtime::Kernel& kernel,
                                  const runtime::LaunchConfig& config) {
  // Copying it back waits for the kernel and brings its faults, also where there is no output.
  char byte = 0;
  const auto fence = runtime::DeviceBuffer::CopyOf(&byte, 1);
  CUBINET_RETURN_IF_ERROR(FromRuntime(fence.status()));
  CUBINET_RETURN_IF_ERROR(Launch(kernel, config));
  const absl::Status ended = FromRuntime(fence->CopyTo(&byte));
  if (!ended.ok()) return WithContext(ended, absl::StrCat("kernel ", kernel_.name, " failed"));

  for (Output& output : outputs_) {
    CUBINET_RETURN_IF_ERROR(FromRuntime(output.buffer.CopyTo(output.array.bytes.data())));
    if (output.path.empty()) {
      Print(output.word, output.array);
    } else {
      CUBINET_RETURN_IF_ERROR(ReplaceFile(output.path, WriteNpy(output.array)));
    }
  }
  return absl::OkStatus();
}

}  // namespace cubinet
