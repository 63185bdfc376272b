#include "client/build/build_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "core/base/counted.h"
#include "core/base/text.h"

namespace cubinet {

void BuildReport::Add(const KernelOutcome& outcome) {
  kernels_ += outcome.entries.size();
  for (const TargetOutcome& job : outcome.jobs) {
    const auto& artifact = job.result.artifact;
    const bool would_compile = dry_run_ && absl::IsNotFound(job.status);
    Line line{outcome.kernel->id,
              job.target,
              job.status,
              {},
              job.result.hit && artifact.ok(),
              !job.status.ok() && !would_compile,
              job.seconds};
    if (artifact.ok()) line.digest = artifact->digest;
    hits_ += line.hit ? 1 : 0;
    misses_ += would_compile || (artifact.ok() && !line.hit) ? 1 : 0;
    failures_ += line.failed ? 1 : 0;
    lines_.push_back(std::move(line));
  }
}

void BuildReport::AddFailure(const std::string& subject, const absl::Status& status) {
  lines_.push_back({.id = subject, .status = status, .failed = true});
  ++failures_;
}

void BuildReport::SetOutput(const std::string& path, uint64_t size, const Digest& digest) {
  output_ = {path, size, digest};
}

std::string BuildReport::Summary() const {
  const std::string failed = failures_ == 0 ? "" : absl::StrCat(", ", failures_, " FAILED");
  if (dry_run_)
    return absl::StrCat(hits_, hits_ == 1 ? " hit, " : " hits, ", misses_,
                        misses_ == 1 ? " miss" : " misses", failed);
  const std::string made = output_ ? absl::StrCat(output_->path, ": ", Count(kernels_, "kernel"),
                                                  ", ", output_->size, " bytes")
                                   : "no bundle was written";
  return absl::StrCat(made, " (", misses_, " compiled, ", hits_, " cached", failed, ")");
}

nlohmann::ordered_json BuildReport::ToJson() const {
  using Json = nlohmann::ordered_json;
  Json failures = Json::array();
  Json results = Json::array();
  for (const Line& line : lines_) {
    Json item = {{"id", line.id}, {"target", line.target.empty() ? Json() : Json(line.target)}};
    if (line.failed) {
      item.update({{"outcome", absl::IsInvalidArgument(line.status) ? "rejected" : "fault"},
                   {"error", std::string(line.status.message())}});
    } else {
      item["cache"] = line.hit ? "hit" : "miss";
      item["digest"] = line.digest ? Json(line.digest->Hex()) : Json();
      item["seconds"] = line.seconds;
    }
    (line.failed ? failures : results).push_back(std::move(item));
  }
  Json report = {{"output", nullptr}, {"kernels", kernels_}, {"hits", hits_}, {"misses", misses_}};
  if (output_)
    report.update(
        {{"output", output_->path}, {"size", output_->size}, {"digest", output_->digest.Hex()}});
  report["failures"] = std::move(failures);
  report["results"] = std::move(results);
  return report;
}

std::string BuildReport::JUnit(const std::string& suite) const {
  std::string cases;
  size_t errors = 0;
  for (const Line& line : lines_) {
    absl::StrAppendFormat(
        &cases, R"(<testcase classname="%s" name="%s" time="%.3f")", EscapeMarkup(suite),
        EscapeMarkup(line.target.empty() ? line.id : line.id + " for " + line.target),
        line.seconds);
    const absl::string_view message = line.status.message();
    const bool is_error = line.failed && !absl::IsInvalidArgument(line.status);
    const char* tag = is_error ? "error" : "failure";
    errors += is_error ? 1 : 0;
    cases += !line.failed ? "/>\n"
                          : absl::StrFormat("><%s message=\"%s\">%s</%s></testcase>\n", tag,
                                            EscapeMarkup(message.substr(0, message.find('\n'))),
                                            EscapeMarkup(message), tag);
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"%s\" "
      "tests=\"%d\" failures=\"%d\" errors=\"%d\">\n%s</testsuite>\n</testsuites>\n",
      EscapeMarkup(suite), lines_.size(), failures_ - errors, errors, cases);
}

}  // namespace cubinet
