#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/status/statusor.h"

namespace cubinet {

// The value, or the end of the test with the error as its message.
template <typename T>
T Unwrap(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(value.status().ToString());
  return *std::move(value);
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& value) {
  return std::string(value.status().message());
}

// The path of a file in tests/cases, or in CUBINET_TEST_CASES if that is set.
std::string CasePath(const std::string& name);

// An empty folder that is deleted with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string Path(const std::string& name) const { return root_ + "/" + name; }
  // Returns the path.
  std::string Write(const std::string& name, const std::string& content) const;

 private:
  std::string root_;
};

}  // namespace cubinet
