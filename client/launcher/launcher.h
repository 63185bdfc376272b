#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/call_log/call_log.h"
#include "client/launcher/base_folder.h"
#include "client/launcher/exchange.h"
#include "client/launcher/nvcc_line.h"
#include "client/launcher/remembered.h"
#include "client/session/session.h"

namespace cubinet {

// The PTX of one target, and the arguments with which ptxas got it.
struct AssembledPtx {
  std::string ptx;
  CommandWords arguments;
};

// Does what one nvcc command line would, through the client cache and the server.
class Launcher {
 public:
  enum class Mode : uint8_t {
    kRun,
    // Runs no step on this machine either.
    kStrict,
    // Only finds out what a run would come to.
    kLook,
  };

  // `session` and `call` must outlive this. `call` is filled as things become known.
  Launcher(Session& session, std::string nvcc, CommandWords words, Mode mode, LoggedCall& call);

  // Writes the outputs and prints the messages, unless the outcome is kPassed. After an error
  // nothing has been printed, and the real nvcc must run.
  absl::Status Run();

  // After Run(), if the session records.
  const std::vector<AssembledPtx>& assembled() const { return assembled_; }

 private:
  absl::Status Pass(const std::string& what);
  absl::Status DeliverRemembered(const RememberedResult& result);
  absl::Status RunServed(const DryRun& run, TemporaryFolder& scratch);
  absl::Status RunWithLocalHost(const DryRun& run, TemporaryFolder& scratch,
                                const absl::Status& reason);
  absl::StatusOr<Served> Ask(const Recipe& recipe, Exchange& exchange);
  std::string Depfile(std::vector<v1::IncludedFile> included) const;
  // Adds the steps' messages, status and outputs, and notes the steps in the call.
  void Collect(const Recipe& recipe, Served& served, Delivery& delivery);

  Session& session_;
  const std::string nvcc_;
  const CommandWords words_;
  const Mode mode_;
  LoggedCall& call_;
  const Variables variables_ = OwnVariables();
  const NvccLine line_;
  const std::string base_;
  Spellings spellings_;
  std::optional<Digest> command_key_;
  std::vector<AssembledPtx> assembled_;
};

}  // namespace cubinet
