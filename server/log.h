#pragma once

#include <string>

namespace cubinet {

// Sends spdlog's lines to stderr, one for each event whatever its text holds.
void StartLog(bool json);

struct LogFields {
  std::string request;
  std::string caller;
};

// Adds its fields to all that this thread logs while it lives.
class LogScope {
 public:
  explicit LogScope(LogFields fields);
  ~LogScope();
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;

  static LogFields Current();

 private:
  LogFields outer_;
};

}  // namespace cubinet
