#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "cache/objects.h"

namespace cubinet {
namespace {

class Folder final : public Objects {
 public:
  explicit Folder(std::string root) : root_(std::move(root)) {}

  absl::StatusOr<std::string> Get(const std::string& name) override {
    return ReadFile(JoinPath(root_, name));
  }

  absl::Status Has(const std::string& name) override {
    return IsFile(JoinPath(root_, name)) ? absl::OkStatus() : absl::NotFoundError("");
  }

  absl::Status Put(const std::string& name, absl::string_view bytes) override {
    const std::string path = JoinPath(root_, name);
    CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
    return ReplaceFile(path, bytes);
  }

  absl::Status Delete(const std::string& name) override {
    return unlink(JoinPath(root_, name).c_str()) == 0 || errno == ENOENT
               ? absl::OkStatus()
               : SystemError("delete " + name);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    return *ListTree(JoinPath(root_, folder), SIZE_MAX);
  }

  absl::Status Sync() override {
    return syncfs(Fd(open(root_.c_str(), O_RDONLY | O_CLOEXEC)).get()) == 0
               ? absl::OkStatus()
               : SystemError("write " + root_);
  }

 private:
  const std::string root_;
};

}  // namespace

std::unique_ptr<Objects> FolderObjects(std::string root) {
  return std::make_unique<Folder>(std::move(root));
}

}  // namespace cubinet
