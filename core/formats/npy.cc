#include "core/formats/npy.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/byte_reader.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kMaxBytes = uint64_t{64} << 30;
constexpr size_t kMaxAxes = 64;

absl::StatusOr<uint64_t> BytesOf(NumberType type, const std::vector<uint64_t>& shape) {
  if (shape.size() > kMaxAxes) return Rejected("it has more than ", kMaxAxes, " axes");
  uint64_t bytes = type.size;
  for (const uint64_t extent : shape) {
    if (extent != 0 && bytes > kMaxBytes / extent)
      return Rejected("it is larger than ", kMaxBytes >> 30, " GiB");
    bytes *= extent;
  }
  return bytes;
}

// What follows a key in the header, which is a Python dictionary, up to one of `ends`.
absl::string_view ValueOf(absl::string_view header, absl::string_view key, const char* ends) {
  header.remove_prefix(std::min(header.find(':', header.find(key)), header.size()));
  header.remove_prefix(std::min(header.find_first_not_of(":('\" "), header.size()));
  return header.substr(0, header.find_first_of(ends));
}

absl::StatusOr<NumberType> TypeOf(absl::string_view description) {
  NumberType type;
  if (description.size() == 3 && absl::SimpleAtoi(description.substr(2), &type.size)) {
    type.kind = description[1];
    const absl::StatusOr<NumberType> known = NumberType::Parse(type.Name());
    if (known.ok() && known->size == type.size && known->kind == type.kind) return type;
  }
  return Rejected("its dtype '", description.substr(0, 40),
                  "' is not a plain integer, float or bool");
}

std::string FromFortranOrder(const Array& array) {
  std::string bytes(array.bytes.size(), '\0');
  const size_t size = array.type.size;
  for (size_t from = 0; from < bytes.size() / size; ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const uint64_t extent : array.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    array.bytes.copy(&bytes[to * size], size, from * size);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Array> Array::Zeros(NumberType type, std::vector<uint64_t> shape) {
  CUBINET_ASSIGN_OR_RETURN(const uint64_t bytes, BytesOf(type, shape));
  return Array{type, std::move(shape), std::string(bytes, '\0')};
}

absl::StatusOr<Array> ReadNpy(absl::string_view file) {
  if (!absl::ConsumePrefix(&file, kMagic) || file.size() < 6)
    return Rejected("not a .npy file; numpy.save writes one");
  // Two bytes of version follow the magic, and then the header's size: two bytes in version 1, and
  // four after that.
  const bool first_version = file[0] == 1;
  const size_t header_size =
      first_version ? *ReadAt<uint16_t>(file, 2) : *ReadAt<uint32_t>(file, 2);
  file.remove_prefix(first_version ? 4 : 6);
  if (header_size > file.size()) return Rejected("it is cut short");
  const absl::string_view header = file.substr(0, header_size);
  file.remove_prefix(header_size);

  Array array;
  const absl::string_view description = ValueOf(header, "descr", "'\"");
  CUBINET_ASSIGN_OR_RETURN(array.type, TypeOf(description));
  for (const absl::string_view text :
       absl::StrSplit(ValueOf(header, "shape", ")"), ',', absl::SkipWhitespace())) {
    uint64_t extent = 0;
    if (!absl::SimpleAtoi(text, &extent)) return Rejected("its shape is damaged");
    array.shape.push_back(extent);
  }
  CUBINET_ASSIGN_OR_RETURN(const uint64_t bytes, BytesOf(array.type, array.shape));
  if (bytes != file.size())
    return Rejected("its shape needs ", bytes, " bytes, and it has ", file.size());
  array.bytes = std::string(file);
  const bool is_big_endian = description[0] == '>';
  if (is_big_endian) {
    for (size_t at = 0; at < bytes; at += array.type.size)
      std::reverse(&array.bytes[at], &array.bytes[at + array.type.size]);
  }
  if (absl::StartsWith(ValueOf(header, "fortran_order", ",}"), "True"))
    array.bytes = FromFortranOrder(array);
  return array;
}

std::string WriteNpy(const Array& array) {
  constexpr size_t kPreamble = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  std::string header =
      absl::StrCat("{'descr': '", array.type.size == 1 ? "|" : "<", std::string(1, array.type.kind),
                   array.type.size, "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(array.shape, ", "), array.shape.size() == 1 ? "," : "", "), }");
  // The format pads the header with spaces and a line break, so that the data is aligned.
  header.append(kAlignment - 1 - (kPreamble + header.size()) % kAlignment, ' ');
  header += '\n';
  const std::string version_and_size = {1, 0, static_cast<char>(header.size()),
                                        static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, version_and_size, header, array.bytes);
}

}  // namespace cubinet
