#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/launcher/include_scan.h"
#include "client/launcher/relocation.h"
#include "client/session/session.h"

namespace cubinet {

// What the server's steps gave, in this machine's terms.
struct Served {
  // Its paths and messages have no placeholder.
  v1::RunPlanResponse response;
  // The wanted temporaries, by their numbers.
  std::map<uint32_t, std::string> contents;
  // The steps that ran in any round, with their start in seconds since 1970.
  std::map<int, double> starts;
  std::vector<std::string> miss_reasons;
  bool used_clock = false;
};

// Has the server run a recipe's steps. It sends the plan, checks the answer against this machine,
// and sends a better plan until the steps have seen just what they would see here.
class Exchange {
 public:
  // All must outlive this. `base` is CUBINET_BASE_DIR.
  Exchange(const Recipe& recipe, LocalFiles& files, Session& session, std::string base);

  // Adds a temporary that this machine has made, and offers the files that it came from.
  void Give(uint32_t number, std::string content);
  void AlsoWant(uint32_t number) { wanted_.push_back(number); }

  // With `only_look` nothing runs.
  absl::StatusOr<Served> Run(bool only_look);

 private:
  // Whether the plan must be sent again.
  using Changed = absl::StatusOr<bool>;

  void ScanSources();
  v1::Plan MakePlan() const;
  void AddNodes(v1::Plan& plan) const;
  absl::Status Upload(const v1::RunPlanResponse& response);
  Changed TryHints(const v1::RunPlanResponse& hinting);
  Changed Review(const v1::Plan& plan, const v1::RunPlanResponse& response);
  Changed ReviewFiles(const v1::Plan& plan, const v1::RunPlanResponse& response);
  Changed ReviewVariable(const v1::Plan& plan, const std::string& name);
  Changed ReviewOutputs(const Served& served);
  // For a file that the server has asked for.
  absl::Status OfferIfIncludable(const std::string& path);
  absl::Status FetchOutputs(Served& served);
  void Restore(v1::RunPlanResponse& response) const;

  const Recipe& recipe_;
  LocalFiles& files_;
  Session& session_;
  const std::string base_;
  const std::vector<std::string> searched_folders_;
  IncludeScan scan_;
  Relocation relocation_;
  std::vector<uint32_t> wanted_;
  std::map<uint32_t, File> given_;
  // Keeps a source's calls on one node of a fleet.
  Digest route_;
  bool has_own_module_id_ = false;
  std::optional<time_t> clock_;
};

}  // namespace cubinet
