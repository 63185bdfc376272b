#pragma once

// How a job tells file_shim.cc, in the program that it becomes, which files there are.

#include <cstdint>
#include <string>
#include <string_view>

namespace cubinet {

// These hold numbers of descriptors: of the table; of the report, if look-ups are to be noted; and
// of the report, if the symbols in cicc's stubs are.
inline constexpr const char* kTableVariable = "CUBINET_FILE_TABLE";
inline constexpr const char* kReportVariable = "CUBINET_REPORT";
inline constexpr const char* kStubReportVariable = "CUBINET_STUB_REPORT";

// The table is a row of these, each followed by an absolute path and its value.
struct FileRecord {
  enum Kind : uint32_t { kContent, kRealPath, kFolder };  // NOLINT(performance-enum-size)

  Kind kind;
  uint32_t path_size;
  uint32_t value_size;
};

inline void AddToFileTable(std::string& table, FileRecord::Kind kind, const std::string& path,
                           const std::string& value = "") {
  const FileRecord record{kind, static_cast<uint32_t>(path.size()),
                          static_cast<uint32_t>(value.size())};
  table.append(reinterpret_cast<const char*>(&record), sizeof record).append(path).append(value);
}

// The shared library that is built from file_shim.cc.
std::string_view FileShimLibrary();

}  // namespace cubinet
