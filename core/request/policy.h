#pragma once

// What a request's options come to, where that is more than a field's value.

#include "cubinet/options.h"

namespace cubinet {

// A stand-in must do just what NVIDIA's tool would, so its requests (Options::verbatim) go without
// what Cubinet adds for everybody else. This is the only place that gives that option a meaning.
struct Policy {
  static Policy Of(const Options& options) {
    if (!options.verbatim) return {};
    return {.cleans_ptx = false,
            .checks_code = false,
            .chooses_arguments = false,
            .parses_logs = false,
            .is_recorded = false};
  }

  // PTX loses its BOM and the like, and its version and target get errors of our own.
  bool cleans_ptx = true;
  // Code is refused if it has no kernel, needs too much shared memory, or is PTX that no driver
  // would take.
  bool checks_code = true;
  // The arguments of ptxas, the linker and the fatbin's maker follow from the typed options.
  // Otherwise they are Options::ptxas, as given.
  bool chooses_arguments = true;
  // The tools' logs become diagnostics. Otherwise they are passed on whole, as ToolLogs.
  bool parses_logs = true;
  // CUBINET_RECORD keeps the request.
  bool is_recorded = true;
};

// The values in force once `fast_math` is taken into account.
struct FloatMode {
  explicit FloatMode(const Options& options)
      : flush_to_zero(options.flush_to_zero.value_or(options.fast_math)),
        precise_division(options.precise_division.value_or(!options.fast_math)),
        precise_sqrt(options.precise_sqrt.value_or(!options.fast_math)),
        fused_multiply_add(options.fused_multiply_add.value_or(true)) {}

  bool flush_to_zero;
  bool precise_division;
  bool precise_sqrt;
  bool fused_multiply_add;
};

}  // namespace cubinet
