#include "compiler/cuda/request_files.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "absl/strings/ascii.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/types/key_builder.h"

namespace cubinet {

absl::StatusOr<std::string> CodeOf(const File& file, const JobContext& context) {
  CUBINET_ASSIGN_OR_RETURN(const auto content, ContentOf(file, context));
  return StripComments(CleanText(file.path, *content).value_or(""));
}

const File* HeaderAt(const Request& request, absl::string_view path) {
  const auto header = std::ranges::lower_bound(request.headers, path, std::less(), &File::path);
  return header != request.headers.end() && header->path == path ? &*header : nullptr;
}

const File* FindIncluded(const Request& request, const File& includer, const HeaderName& name) {
  std::vector<std::string> folders = request.include_dirs;
  if (name.quoted) folders.insert(folders.begin(), ParentOf(includer.path));
  for (const std::string& folder : folders) {
    if (const File* header = HeaderAt(request, NormalizePath(JoinPath(folder, name.name))))
      return header;
  }
  return nullptr;
}

absl::Status ForEachIncludedFile(
    const Request& request, const JobContext& context,
    const std::function<bool(const File& file, const std::string& code)>& visit) {
  std::vector<const File*> files = {request.sources.data()};
  std::set<const File*> seen;
  for (size_t next = 0; next < files.size(); ++next) {
    const File& file = *files[next];
    CUBINET_ASSIGN_OR_RETURN(const std::string code, CodeOf(file, context));
    if (!visit(file, code)) break;
    for (const HeaderName& name : ScanIncludes(code).headers) {
      const File* header = FindIncluded(request, file, name);
      if (header != nullptr && seen.insert(header).second) files.push_back(header);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> SeedOf(const Request& request,
                                const std::vector<std::string>& headers_read,
                                const JobContext& context) {
  if (!IsForLinking(request)) return 1;
  KeyBuilder key("seed/2");
  key.Add("define", request.options.defines).Add("name", request.names);
  std::vector<const File*> files = {request.sources.data()};
  for (const std::string& path : std::set(headers_read.begin(), headers_read.end())) {
    if (const File* header = HeaderAt(request, path)) files.push_back(header);
  }
  for (const File* file : files) {
    CUBINET_ASSIGN_OR_RETURN(std::string code, CodeOf(*file, context));
    std::erase_if(code, absl::ascii_isspace);
    key.Add("path", file->path).Add("code", code);
  }
  uint32_t seed = 0;
  std::memcpy(&seed, key.Finish().bytes().data(), sizeof seed);
  return seed >> 1;
}

}  // namespace cubinet
