#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/launcher/programs.h"

namespace cubinet {

struct NvccCommand {
  enum Kind : uint8_t {
    // These two run the host compiler.
    kPreprocess,
    kCompile,
    // cudafe++, cicc, ptxas or fatbinary.
    kDevice,
  };

  Kind kind = kDevice;
  CommandWords words;
};

// What nvcc says that it would do.
struct DryRun {
  // Its temporaries lie in `scratch`. An error if it would do something that is not understood.
  static absl::StatusOr<DryRun> Of(const std::string& nvcc, const CommandWords& words,
                                   const std::string& scratch);
  // From what nvcc has printed, when it ran with `variables`. Those must have TMPDIR.
  static absl::StatusOr<DryRun> Parse(absl::string_view printed, Variables variables);

  // Why this is no compile, such as "a link". The other fields then mean nothing.
  std::string no_compile;
  // Its own warnings.
  std::string messages;
  // All that its commands get.
  Variables variables;
  std::vector<NvccCommand> commands;
  // nvcc would then end with 255, whatever status a step has failed with.
  bool has_threads = false;
  // Empty for none. nvcc writes it itself, after so many commands.
  std::string depfile;
  size_t commands_before_depfile = 0;
};

}  // namespace cubinet
