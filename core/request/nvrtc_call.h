#pragma once

// One call of nvrtcCompileProgram, and all that a program can learn of it afterwards. These are the
// source and the artifact of a request with Format::kNvrtcCall. Each is stored as JoinFields gives
// its members in order, after the format's version. A list is one field, and a number is decimal.
//
// This and its source file use only the standard library, since they are part of our libnvrtc.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/fields.h"

namespace cubinet {

// Values of nvrtcResult.
inline constexpr int kNvrtcSuccess = 0;
inline constexpr int kNvrtcInvalidOption = 5;
inline constexpr int kNvrtcCompilationError = 6;
inline constexpr int kNvrtcInternalError = 11;

// Each has a twin whose name goes on with "Size".
inline constexpr const char* kNvrtcLogGetter = "nvrtcGetProgramLog";
inline constexpr std::array kNvrtcGetters = {"nvrtcGetPTX",  "nvrtcGetCUBIN",   "nvrtcGetLTOIR",
                                             "nvrtcGetNVVM", "nvrtcGetOptiXIR", "nvrtcGetTileIR",
                                             kNvrtcLogGetter};

struct NvrtcCall {
  static std::optional<NvrtcCall> Decode(std::string_view bytes);
  std::string Encode() const;

  std::string source;
  // Empty for a null pointer.
  Fields name;
  // The headers that were given as texts.
  Fields header_names;
  Fields header_texts;
  Fields options;
  Fields name_expressions;

  // The working directory, where the code may name it.
  std::string folder;
  // A request has the file /a/b.h as the header "a/b.h". This has the header for each other
  // spelling, as TidySpelling gives it: a relative one, or one that leads through a link or "..".
  std::map<std::string, std::string> aliases;
};

// Without "./" and doubled slashes, which cannot change the file that a path means.
std::string TidySpelling(std::string_view path);

struct NvrtcResult {
  struct Answer {
    int status = kNvrtcSuccess;
    std::string bytes;
  };

  static std::optional<NvrtcResult> Decode(std::string_view bytes);
  std::string Encode() const;

  int status = kNvrtcSuccess;
  // By the getter's name, for those that the library has.
  std::map<std::string, Answer> outputs;
  // By name expression. The empty one has the answer to any that was not added.
  std::map<std::string, Answer> lowered_names;

  // The tidy spellings that NVRTC looked for, with and without finding a file.
  Fields read;
  Fields absent;
  // Why the program's own NVRTC might have done otherwise, as "writes a file".
  std::string inexact;
};

}  // namespace cubinet
