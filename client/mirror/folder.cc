#include "client/mirror/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "client/mirror/files.h"
#include "core/base/files.h"
#include "core/base/in_order.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {

absl::StatusOr<MirrorFolder> MirrorFolder::Open(const std::string& path) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(path));
  // The folder itself is locked, since a file for that would be published with the others.
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return SystemError("open the folder " + path);
  // Some network file systems lock no folders. Only two writers of one name need the lock.
  flock(folder.get(), LOCK_EX);
  return MirrorFolder(path, std::move(folder));
}

absl::StatusOr<std::string> MirrorFolder::IndexOf(const ReleaseName& name) const {
  const std::string path = JoinPath(path_, MirrorPathOf(name));
  const absl::StatusOr<std::string> file = ReadFile(path);
  if (absl::IsNotFound(file.status())) return "";
  CUBINET_RETURN_IF_ERROR(file.status());
  absl::StatusOr<std::string> index = IndexFromMirrorFile(name, *file);
  if (index.ok()) return index;
  return Rejected(path,
                  " is damaged; if this bundle is that release, delete the file and try again");
}

absl::Status MirrorFolder::Write(const std::string& name, absl::string_view bytes,
                                 bool durable) const {
  const std::string path = JoinPath(path_, name);
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
  return ReplaceFile(path, bytes, {.durable = durable});
}

absl::StatusOr<uint64_t> MirrorFolder::AddCode(const Bundle& bundle, const Variant& variant) const {
  const std::string name = MirrorPathOf(variant.digest);
  const absl::StatusOr<std::string> earlier = ReadFile(JoinPath(path_, name));
  if (earlier.ok() && CodeFromMirrorFile(variant.digest, *earlier).ok()) return 0;
  if (!bundle.HasCode(variant))
    return Rejected(bundle.name(), " is only an index, and ", path_,
                    " lacks its code; give the whole bundle");
  CUBINET_ASSIGN_OR_RETURN(const std::string code, bundle.ReadCode(variant));
  CUBINET_ASSIGN_OR_RETURN(const std::string file, CodeToMirrorFile(code));
  CUBINET_RETURN_IF_ERROR(Write(name, file, /*durable=*/false));
  return file.size();
}

absl::StatusOr<MirrorFolder::Added> MirrorFolder::Add(const ReleaseName& name, const Bundle& bundle,
                                                      const std::string& index) {
  CUBINET_ASSIGN_OR_RETURN(const std::string earlier, IndexOf(name));
  if (!index.starts_with(earlier)) {
    return absl::AlreadyExistsError(
        name.Text() +
        " is the name of another release, which clients may have cached; choose a new name");
  }
  std::set<Digest> seen;
  std::vector<Variant> variants;
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](Entry entry) {
    for (Variant& variant : entry.variants) {
      if (seen.insert(variant.digest).second) variants.push_back(std::move(variant));
    }
    return absl::OkStatus();
  }));

  Added added;
  absl::Status failure;
  ProduceInOrder(
      variants.size(), std::max(1U, std::thread::hardware_concurrency()),
      [&](size_t i) { return AddCode(bundle, variants[i]); },
      [&](size_t, const absl::StatusOr<uint64_t>& bytes) {
        failure = bytes.status();
        added.bytes += bytes.value_or(0);
        ++(bytes.value_or(0) != 0 ? added.files : added.shared_files);
        return bytes.ok();
      });
  CUBINET_RETURN_IF_ERROR(failure);
  if (index == earlier) return added;

  // The code reaches the disk before the file that names it.
  if (syncfs(lock_.get()) != 0) return SystemError("write to " + path_);
  const std::string file = IndexToMirrorFile(name, index);
  CUBINET_RETURN_IF_ERROR(Write(MirrorPathOf(name), file, /*durable=*/true));
  ++added.files;
  added.bytes += file.size();
  return added;
}

}  // namespace cubinet
