#include "compiler/job/job.h"

#include "core/base/status.h"

namespace cubinet {

absl::StatusOr<std::shared_ptr<const std::string>> ContentOf(const File& file,
                                                             const JobContext& context) {
  if (file.content) return file.content;
  if (!context.read_input) return Rejected("'", file.path, "' has no content");
  CUBINET_ASSIGN_OR_RETURN(std::string content, context.read_input(file.digest));
  return std::make_shared<const std::string>(std::move(content));
}

}  // namespace cubinet
