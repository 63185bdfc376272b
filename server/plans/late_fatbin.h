#pragma once

// nvcc hands the fatbin to the host's compiler as C text, so that compile waits for all targets,
// and runs again after any change of a kernel. Here the compiler gets only the frame of that text,
// with an .incbin for the data, and the assembler gets the data. The object is the same.

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// For a well-formed plan. Before each fatbinary step that suits, it has one more, which has no
// inputs and gives the frame. Nothing if none suits.
std::optional<v1::Plan> WithLateFatbins(const v1::Plan& plan);

struct EmbeddedFatbin {
  // Takes any bytes. Nothing if they are not what fatbinary's --embedded-fatbin is known to write.
  static std::optional<EmbeddedFatbin> Read(absl::string_view text);

  std::string frame;
  std::string data;
};

// Where the assembler finds the data of every plan.
inline constexpr const char* kFatbinDataPath = "/tmp/tmpxft_00000000_00000000-0_data.fatbin";

}  // namespace cubinet
