#include "compiler/runners/front_end_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "compiler/job/front_end_calls.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

// Both tools make about 40 calls before they write anything.
constexpr size_t kMaxExchanges = 4096;

bool ShowsPlaceholder(absl::string_view text) {
  return LongTextContains(text, {kPlaceholderWord.data(), kPlaceholderWord.size()});
}

// It leaves the file's position alone.
absl::StatusOr<std::string> ContentOf(const Fd& file) {
  return file.valid() ? ReadFile(PathOfFd(file.get())) : std::string();
}

absl::StatusOr<Digest> DigestOf(const StepReply& reply) {
  CUBINET_ASSIGN_OR_RETURN(const std::string content, ContentOf(reply.file));
  KeyBuilder key("reply/1");
  key.Add("answer", {reinterpret_cast<const char*>(&reply.answer), sizeof reply.answer});
  return key.Add("text", reply.text).Add("file", content).Finish();
}

}  // namespace

FrontEndFiles::FrontEndFiles(const FrontEndInput& input, const StepAnswerer& surroundings)
    : input_(input),
      surroundings_(surroundings),
      stops_{input.bind_offset, input.text.size()},
      offset_(input.search_offset != 0 ? input.search_offset : input.text.size()) {}

absl::StatusOr<StepReply> FrontEndFiles::Answer(StepCall call, const std::string& name) {
  if (call == StepCall::kMoreText) return GiveMoreText();
  // Some releases put the working directory before a relative path.
  const bool is_text = name == input_.text_path || name.ends_with("/" + input_.text_path);
  if (IsAboutFile(call) && is_text) return AnswerAboutText(call);
  const bool is_own = written_.Covers(call, name);
  CUBINET_ASSIGN_OR_RETURN(StepReply reply,
                           is_own ? written_.Answer(call, name) : PassOn(call, name));
  if (HasReadAll()) return reply;
  if (exchanges_.size() == kMaxExchanges)
    return absl::InternalError("a step has looked for too many files");
  exchanges_.push_back({call, name});
  if (!is_own) {
    CUBINET_ASSIGN_OR_RETURN(exchanges_.back().reply, DigestOf(reply));
  }
  return reply;
}

bool FrontEndFiles::HasWritten() const {
  return std::ranges::any_of(written_.files, [](const auto& file) {
    return lseek(file.second.content.get(), 0, SEEK_END) != 0;
  });
}

absl::StatusOr<StepReply> FrontEndFiles::GiveMoreText() {
  if (HasReadAll()) return StepReply{};
  const bool binds = offset_ == input_.bind_offset;
  offset_ = *stops_.upper_bound(offset_);
  return StepReply{.answer = {.order = binds ? StepOrder::kBindNamesAndReadOn : StepOrder::kReadOn},
                   .text = input_.text_path};
}

absl::StatusOr<StepReply> FrontEndFiles::AnswerAboutText(StepCall call) {
  if (call == StepCall::kRealPath) return StepReply{.text = input_.text_path};
  // The true size would tell one source from another.
  if (call == StepCall::kStat) return DescriptionReply(input_.text_path, S_IFREG, 0);
  if (call != StepCall::kOpenToRead) return FailedReply(EACCES);
  if (!text_file_.valid()) {
    CUBINET_ASSIGN_OR_RETURN(text_file_, CreateMemoryFile());
    if (fchmod(text_file_.get(), S_IRUSR | kOpenedAnewAfterFork) != 0)
      return SystemError("mark a file");
    text_file_size_ = 0;
  }
  const absl::string_view given(input_.text.data(), offset_);
  CUBINET_RETURN_IF_ERROR(WriteAll(text_file_.get(), given.substr(text_file_size_)));
  text_file_size_ = offset_;
  return OpenedReply(text_file_, O_RDONLY);
}

absl::StatusOr<StepReply> FrontEndFiles::PassOn(StepCall call, const std::string& name) {
  if (call == StepCall::kLateNames) return StepReply{.text = input_.late_names};
  const auto real = input_.real_paths.find(name);
  if (real != input_.real_paths.end()) return surroundings_(call, real->second);
  if (!ShowsPlaceholder(name)) return surroundings_(call, name);
  // The tools name their temporaries after the paths that they were given.
  if (!name.starts_with("/tmp/")) has_asked_for_placeholder_ = true;
  return FailedReply(ENOENT);
}

bool FrontEndFiles::AgreesWith(const std::vector<Exchange>& exchanges) {
  return std::ranges::all_of(exchanges, [&](const Exchange& exchange) {
    if (!exchange.reply) return true;
    const absl::StatusOr<StepReply> reply = PassOn(exchange.call, exchange.name);
    return reply.ok() && DigestOf(*reply).value_or(Digest()) == exchange.reply;
  });
}

absl::Status FrontEndFiles::Resume(size_t offset, std::vector<Exchange> exchanges) {
  offset_ = offset;
  exchanges_ = std::move(exchanges);
  text_file_.Reset();
  written_ = {};
  for (const Exchange& exchange : exchanges_) {
    if (!exchange.reply)
      CUBINET_RETURN_IF_ERROR(written_.Answer(exchange.call, exchange.name).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> FrontEndFiles::HasUsedPlaceholder(const StepResult& result) const {
  if (has_asked_for_placeholder_ || ShowsPlaceholder(result.out) || ShowsPlaceholder(result.err))
    return true;
  for (const auto& [path, file] : written_.files) {
    if (!input_.real_paths.contains(path) && ShowsPlaceholder(path)) continue;
    CUBINET_ASSIGN_OR_RETURN(const std::string content, ContentOf(file.content));
    if (ShowsPlaceholder(content)) return true;
  }
  return false;
}

std::map<std::string, Fd> FrontEndFiles::TakeWritten() {
  std::map<std::string, Fd> taken;
  for (auto& [path, file] : written_.files) {
    const auto real = input_.real_paths.find(path);
    if (real != input_.real_paths.end()) {
      taken[real->second] = std::move(file.content);
    } else if (!ShowsPlaceholder(path)) {
      taken[path] = std::move(file.content);
    }
  }
  return taken;
}

}  // namespace cubinet
