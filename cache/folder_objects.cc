#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "cache/object_store.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

class Folder final : public ObjectStore {
 public:
  explicit Folder(std::string root) : root_(std::move(root)) {}

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t limit) override {
    return ReadFile(JoinPath(root_, name), limit);
  }

  absl::Status Has(const std::string& name) override {
    return IsFile(JoinPath(root_, name)) ? absl::OkStatus() : absl::NotFoundError("");
  }

  absl::Status Put(const std::string& name, absl::string_view bytes) override {
    const std::string path = JoinPath(root_, name);
    CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
    return ReplaceOwnFile(path, bytes);
  }

  absl::Status Delete(const std::string& name) override {
    return unlink(JoinPath(root_, name).c_str()) == 0 || errno == ENOENT
               ? absl::OkStatus()
               : SystemError("delete " + name);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder,
                                                const std::string& start) override {
    auto names = ListTree(JoinPath(root_, folder), SIZE_MAX).value_or(std::vector<std::string>());
    std::erase_if(names, [&](const std::string& name) { return !name.starts_with(start); });
    return names;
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

std::unique_ptr<ObjectStore> FolderObjects(std::string root) {
  return std::make_unique<Folder>(std::move(root));
}

}  // namespace cubinet
