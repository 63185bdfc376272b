#include "client/launcher/delivery.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/base/fd.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {

absl::Status WriteOutput(const Delivery::Output& output) {
  struct stat info{};
  const bool is_special = stat(output.path.c_str(), &info) == 0 && !S_ISREG(info.st_mode);
  // The assembler makes a new file, so that another link to the old one keeps its content.
  const absl::Status written = output.is_object && !is_special
                                   ? ReplaceOwnFile(output.path, output.content)
                                   : ReplaceFile(output.path, output.content);
  return written.ok() ? written : Rejected("an output cannot be written: ", written.message());
}

absl::Status Delivery::Deliver() const {
  for (const Output& output : outputs) CUBINET_RETURN_IF_ERROR(WriteOutput(output));
  WriteAll(STDOUT_FILENO, out).IgnoreError();
  WriteAll(STDERR_FILENO, err).IgnoreError();
  return absl::OkStatus();
}

}  // namespace cubinet
