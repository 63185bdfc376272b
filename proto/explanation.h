#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/stored_request.h"

namespace cubinet {

// cubinet.v1.ExplainResponse says what the fields of these two mean.
struct Difference {
  std::string subject;
  std::string before;
  std::string after;
  // Builds compile one source many times with other values of this. It is not in the protocol.
  bool makes_a_variant = false;
};

struct Explanation {
  Digest key;
  bool cached = false;
  std::optional<Digest> nearest;
  std::vector<Difference> differences;
  std::string frontend;
  std::string frontend_reason;
};

// Between normalized requests, whose toolchains are digests. Headers come last.
std::vector<Difference> DifferencesOf(const StoredRequest& before, const StoredRequest& after);

}  // namespace cubinet
