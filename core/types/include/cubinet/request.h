#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cubinet/digest.h"
#include "cubinet/format.h"
#include "cubinet/options.h"
#include "cubinet/target.h"

#pragma GCC visibility push(default)
namespace cubinet {

// An input, under the name that the compiler sees. Cheap to copy.
struct File {
  static File FromContent(std::string path, std::string content);

  // Relative, without "..".
  std::string path;
  // Counts only where there is no content.
  Digest digest;
  // Null where the file is named by its digest alone.
  std::shared_ptr<const std::string> content;
  // Of a source; by default its extension decides.
  Format format = Format::kUnspecified;
};

// Whose compiles go first when a server is busy: a running program's before a large build's.
enum class Priority : uint8_t { kBatch, kNormal, kUrgent };

// All that a compile depends on. It refers to nothing on the disk.
struct Request {
  // Exactly one, unless `link` is set.
  std::vector<File> sources;
  std::vector<File> headers;
  // Searched in this order; "." is the root of the request's paths.
  std::vector<std::string> include_dirs;
  // C++ expressions that name kernels to instantiate, e.g. "scale<float, 8>".
  std::vector<std::string> names;
  TargetList targets;
  // By default a cubin for one target, otherwise a fatbin.
  Format emit = Format::kUnspecified;
  Options options;
  // A name or a digest; empty for the default.
  std::string toolchain;
  // Links the sources: LTO-IR, PTX, relocatable cubins and fatbins.
  bool link = false;
};

}  // namespace cubinet
#pragma GCC visibility pop
