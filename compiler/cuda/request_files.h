#pragma once

// The text of a normalized request's own C++ files.

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "core/formats/cpp_source.h"

namespace cubinet {

// Without comments, and with each line where it was. Empty for a file that is no text.
absl::StatusOr<std::string> CodeOf(const File& file, const JobContext& context);

// The request's header at that path, or null.
const File* HeaderAt(const Request& request, absl::string_view path);

// The request's header that an #include in `includer` finds, or null.
const File* FindIncluded(const Request& request, const File& includer, const HeaderName& name);

// Calls `visit` for the source, and once for each of the request's headers that an #include leads
// to in any branch of an #if. Stops when it returns false.
absl::Status ForEachIncludedFile(
    const Request& request, const JobContext& context,
    const std::function<bool(const File& file, const std::string& code)>& visit);

// Without a seed a front end names private symbols after its process id. Objects that are linked
// together need different seeds, so this one follows from the code that the compile read. It does
// not change with a comment, or with a header that was not read.
absl::StatusOr<uint32_t> SeedOf(const Request& request,
                                const std::vector<std::string>& headers_read,
                                const JobContext& context);

inline bool IsForLinking(const Request& request) {
  return request.options.relocatable || request.emit == Format::kLtoIr;
}

}  // namespace cubinet
