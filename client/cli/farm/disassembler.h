#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/recent_values.h"
#include "client/rpc/session.h"

namespace cubinet {

// Gets SASS from the server's nvdisasm, through the caches. Thread-safe.
class Disassembler {
 public:
  explicit Disassembler(Session& session) : session_(session) {}

  // Of an assembled variant that has its code.
  absl::StatusOr<std::vector<std::string>> InstructionsOf(const Variant& variant);

  // InvalidArgument has a line for each rule that a variant breaks. The entries have their code.
  absl::Status CheckRules(const std::vector<Rule>& rules, const std::vector<Entry>& entries);

 private:
  using Functions = std::map<std::string, std::vector<std::string>>;

  absl::StatusOr<std::shared_ptr<const Functions>> Disassemble(const Variant& variant);

  Session& session_;
  RecentValues<Digest, absl::StatusOr<std::shared_ptr<const Functions>>> recent_{16};
};

// InvalidArgument for a rule that could never fail, since it is about machine code and there is
// only PTX.
absl::Status CheckRulesApply(const std::vector<Rule>& rules, bool has_machine_code);

}  // namespace cubinet
