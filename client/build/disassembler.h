#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "client/bundle/entry.h"
#include "client/guard/rule.h"
#include "client/session/session.h"
#include "core/base/recent_values.h"

namespace cubinet {

// Gets SASS from the server's nvdisasm, through the caches. Thread-safe.
class Disassembler {
 public:
  // The instructions of each function, by its symbol.
  using Functions = std::map<std::string, std::vector<std::string>>;
  using Listing = absl::StatusOr<std::shared_ptr<const Functions>>;

  explicit Disassembler(Session& session) : session_(session) {}

  // Of the cubin with this digest. `read_code` is called unless that was asked for lately.
  Listing FunctionsOf(const Digest& digest,
                      const std::function<absl::StatusOr<std::string>()>& read_code);
  static absl::StatusOr<std::vector<std::string>> InstructionsIn(const Listing& listing,
                                                                 const std::string& symbol);

  // Whether this error lies in the cubin, for which no nvdisasm will do, and not in the server.
  static bool IsBeyondNvdisasm(const absl::Status& status) { return absl::IsUnimplemented(status); }

  // InvalidArgument has a line for each rule that a variant breaks. The entries have their code.
  absl::Status CheckRules(const std::vector<Rule>& rules, const std::vector<Entry>& entries);

 private:
  Listing Disassemble(std::string code);

  Session& session_;
  RecentValues<Digest, Listing> recent_{16};
  std::once_flag catalog_asked_;
  absl::StatusOr<Catalog> catalog_;
};

// InvalidArgument for a rule that could never fail, since it is about machine code and there is
// only PTX.
absl::Status CheckRulesApply(const std::vector<Rule>& rules, bool has_machine_code);

}  // namespace cubinet
