#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/runners/front_end_input.h"
#include "compiler/runners/own_files.h"
#include "cubinet/digest.h"

namespace cubinet {

// A call, and all that the program learned from it.
struct Exchange {
  StepCall call;
  std::string name;
  // Nothing for a call about a file that it has made itself.
  std::optional<Digest> reply;

  friend bool operator==(const Exchange&, const Exchange&) = default;
};

// Answers the calls of one run of a front end. It gives out the text in pieces, keeps the files
// that are written, and passes all else on under the job's own paths.
class FrontEndFiles {
 public:
  // Both must outlive this. The pieces end at the input's offsets, and at each stop that is added.
  FrontEndFiles(const FrontEndInput& input, const StepAnswerer& surroundings);
  void AddStop(size_t offset) { stops_.insert(offset); }

  absl::StatusOr<StepReply> Answer(StepCall call, const std::string& name);

  // Whether a program that has had these exchanges is as it would be in this run.
  bool AgreesWith(const std::vector<Exchange>& exchanges);
  // Goes on with the fork of such a program, which has read the text up to `offset`.
  absl::Status Resume(size_t offset, std::vector<Exchange> exchanges);

  // How much of the text the program has.
  size_t offset() const { return offset_; }
  // Together with the arguments and that much text, these decide the program's state.
  const std::vector<Exchange>& exchanges() const { return exchanges_; }
  // Whether one of its files has content, which a fork would lack. cicc makes an empty one at once.
  bool HasWritten() const;

  // These are for when it has ended. It may have failed before the end of the text, and before it
  // got its names.
  bool HasReadAll() const { return offset_ == input_.text.size(); }
  // Whether a placeholder shows in what it has written or asked for.
  absl::StatusOr<bool> HasUsedPlaceholder(const StepResult& result) const;
  // By the job's own paths.
  std::map<std::string, Fd> TakeWritten();

 private:
  absl::StatusOr<StepReply> GiveMoreText();
  absl::StatusOr<StepReply> AnswerAboutText(StepCall call);
  absl::StatusOr<StepReply> PassOn(StepCall call, const std::string& name);

  const FrontEndInput& input_;
  const StepAnswerer& surroundings_;
  std::set<size_t> stops_;
  size_t offset_ = 0;
  // It has the first `text_file_size_` bytes. A paused program must never see more than it has
  // read, so each fork gets a file of its own.
  Fd text_file_;
  size_t text_file_size_ = 0;
  OwnFiles written_;
  std::vector<Exchange> exchanges_;
  bool has_asked_for_placeholder_ = false;
};

}  // namespace cubinet
