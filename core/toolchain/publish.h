#pragma once

// How a toolchain's folder comes to be, and what becomes of the one whose name it takes.

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/toolchain/toolchain.h"

namespace cubinet {

struct Published {
  std::shared_ptr<const Toolchain> toolchain;
  // If it took the name of an earlier one: what that is called now, such as "cuda-13.0-r1".
  std::string earlier;
};

// What to do about a toolchain that has the name already.
enum class NameInUse : uint8_t { kKeep, kSupersede, kRefuse };

// Has `make` fill a folder, and gives it its name below `directory` only then, so that nobody sees
// half of it. A superseded toolchain keeps its digest, under a new name. Safe beside other
// processes.
absl::StatusOr<Published> Publish(
    const std::string& directory, const std::string& name,
    const std::function<NameInUse(const Toolchain& existing)>& decide,
    const std::function<absl::StatusOr<Toolchain::Description>(const std::string& folder)>& make);

// "cuda-13.0" for "cuda-13.0-r1". Empty for a name that Publish would not give.
std::string SuccessorOf(const std::string& name);

// With its mode, and the folders that it needs.
absl::Status CopyToolchainFile(const std::string& from, const std::string& to);

}  // namespace cubinet
