#include "server/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

thread_local LogFields current_fields;

// All of a line after its time and level.
class Body : public spdlog::custom_flag_formatter {
 public:
  explicit Body(bool json) : json_(json) {}

  void format(const spdlog::details::log_msg& event, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    std::string text = ToValidUtf8({event.payload.data(), event.payload.size()});
    std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
    if (json_) text = R"("message":)" + nlohmann::json(text).dump();
    Append("request", current_fields.request, text);
    Append("caller", current_fields.caller, text);
    line.append(text);
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<Body>(json_);
  }

 private:
  void Append(const std::string& name, const std::string& value, std::string& text) const {
    if (!value.empty())
      text +=
          json_ ? ",\"" + name + "\":" + nlohmann::json(value).dump() : " " + name + "=" + value;
  }

  bool json_;
};

}  // namespace

void StartLog(bool json) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<Body>('*', json).set_pattern(
      json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%*})" : "%Y-%m-%dT%T.%eZ [%l] %*");
  spdlog::set_default_logger(spdlog::stderr_logger_mt("cubinetd"));
  spdlog::set_formatter(std::move(formatter));
}

LogScope::LogScope(LogFields fields) : outer_(std::exchange(current_fields, std::move(fields))) {}

LogScope::~LogScope() { current_fields = std::move(outer_); }

LogFields LogScope::Current() { return current_fields; }

}  // namespace cubinet
