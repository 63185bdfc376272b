#pragma once

// How a job tells file_shim.cc, in the program that it becomes, which files there are.

#include <cstdint>
#include <string>
#include <string_view>

namespace cubinet {

// These hold numbers of descriptors: of the table; and of the report, if look-ups are to be noted.
inline constexpr const char* kTableVariable = "CUBINET_FILE_TABLE";
inline constexpr const char* kReportVariable = "CUBINET_REPORT";

// The table is a row of these, each followed by an absolute path and its value.
struct FileRecord {
  // It is 32 bits wide, so that the record has no padding.
  enum Kind : uint32_t {  // NOLINT(performance-enum-size)
    // The value is the file's content.
    kContent,
    // The value is the path of a real file, to be read.
    kRealPath,
    kFolder,
  };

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

// The shared libraries that are built from file_shim.cc, step_shim.cc and front_end_shim.cc.
std::string_view FileShimLibrary();
std::string_view StepShimLibrary();
std::string_view FrontEndShimLibrary();

}  // namespace cubinet
