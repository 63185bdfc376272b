#pragma once

#include <map>
#include <set>
#include <string>

#include "client/agent/nvrtc_headers.h"
#include "client/call_log/call_log.h"
#include "client/stand_ins/replaced_tool.h"

namespace cubinet {

// Gets from the service what a program's own NVRTC would give for its calls.
class NvrtcStandIn {
 public:
  // `session` must outlive this.
  explicit NvrtcStandIn(Session& session) : session_(session) {}

  // From an encoded NvrtcCall to an encoded NvrtcResult. NotFound if the program must run `library`
  // itself, as it must if there is a `why_local`. Another error says that CUBINET_STRICT forbids
  // that.
  absl::StatusOr<std::string> Serve(const std::string& library, const std::string& folder,
                                    const std::string& why_local, const std::string& call);

 private:
  absl::StatusOr<NvrtcResult> Ask(const ReplacedTool& tool, NvrtcCall call, LoggedCall& logged);
  const ReplacedTool& ToolAt(const std::string& library);
  absl::Status GoLocal(const absl::Status& reason, LoggedCall& logged);

  Session& session_;
  NvrtcHeaders headers_;
  std::map<std::string, ReplacedTool> tools_;
  bool has_warned_ = false;
};

}  // namespace cubinet
