#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/request/option_table.h"

namespace cubinet {

// Collects a tool's arguments.
class Arguments {
 public:
  template <typename... Pieces>
  void Add(const Pieces&... pieces) {
    list_.push_back(absl::StrCat(pieces...));
  }
  template <typename... Pieces>
  void AddIf(bool condition, const Pieces&... pieces) {
    if (condition) Add(pieces...);
  }
  // Words of our own, with spaces between.
  void AddEach(absl::string_view words) {
    for (const absl::string_view word : absl::StrSplit(words, ' ')) Add(word);
  }
  // What the table of options has for that stage's tool.
  void AddFromTable(const Options& options, Stage stage) {
    for (const std::string& argument : ToolArgumentsOf(options, stage)) Add(argument);
  }

  std::vector<std::string> Take() { return std::move(list_); }

 private:
  std::vector<std::string> list_;
};

}  // namespace cubinet
