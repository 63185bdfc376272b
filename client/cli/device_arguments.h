#pragma once

#include <optional>
#include <string>

#include "client/bundle/choose.h"
#include "core/command_line/command_line.h"

namespace cubinet {

// The GPU for which a command chooses code. It need not be present.
class DeviceArguments {
 public:
  // `otherwise` says what the command does without --device.
  void AddTo(CommandLine& command, const std::string& otherwise);

  // Nothing for "any", and if none is named and `or_present` finds none. An error is wrong usage.
  absl::StatusOr<std::optional<Device>> Resolve(bool or_present) const;

  bool allow_ptx = false;

 private:
  std::string device_;
  std::string driver_;
};

}  // namespace cubinet
