#include "client/stand_ins/outcome_counts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"

namespace cubinet {
namespace {

constexpr std::array kOutcomeNames = {"served",
                                      "local_host",
                                      "passed",
                                      "local_mode",
                                      "local_no_server",
                                      "local_no_toolchain",
                                      "local_after_failure"};

std::string FolderOf(const std::string& cache_dir) { return JoinPath(cache_dir, "stand-ins/v1"); }

}  // namespace

Outcome OutcomeOf(const absl::Status& reason) {
  if (absl::IsUnimplemented(reason)) return Outcome::kOtherMode;
  if (absl::IsFailedPrecondition(reason)) return Outcome::kNoToolchain;
  const bool failed = absl::IsInvalidArgument(reason) || absl::IsInternal(reason);
  return failed ? Outcome::kFailed : Outcome::kNoServer;
}

void CountOutcome(const std::string& cache_dir, Outcome outcome, absl::string_view reason) {
  const std::string path =
      JoinPath(FolderOf(cache_dir), kOutcomeNames.at(static_cast<size_t>(outcome)));
  CreateDirectories(FolderOf(cache_dir)).IgnoreError();
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  WriteAll(file.get(), ".").IgnoreError();
  if (!reason.empty()) ReplaceOwnFile(path + ".last", reason).IgnoreError();
}

std::vector<OutcomeCount> ReadOutcomeCounts(const std::string& cache_dir) {
  std::vector<OutcomeCount> outcomes;
  if (!IsDirectory(FolderOf(cache_dir))) return outcomes;
  for (const std::string name : kOutcomeNames) {
    const std::string path = JoinPath(FolderOf(cache_dir), name);
    struct stat info{};
    stat(path.c_str(), &info);
    outcomes.push_back({"stand_in_" + name, static_cast<uint64_t>(info.st_size),
                        ReadFile(path + ".last").value_or("")});
  }
  return outcomes;
}

}  // namespace cubinet
