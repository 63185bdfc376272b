#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/disk_cache/client_cache.h"
#include "client/launcher/dry_run.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// In the name of each temporary that stands for one of the command's outputs.
inline constexpr const char* kOutputMark = "cubinet-output";

// How a dry run is to be carried out: steps for the server, and perhaps the host compiler's
// commands for this machine, before and after those.
struct Recipe {
  enum class Host : uint8_t { kServed, kLocal };

  struct Output {
    uint32_t number = 0;
    std::string path;
    // The path that the steps use for it.
    std::string alias;
    bool is_object = false;
  };

  // `scratch` is that of `run`. An error with kServed may be none with kLocal.
  static absl::StatusOr<Recipe> Of(const DryRun& run, Host host, const std::string& scratch,
                                   const ClientCache& cache);

  // The path of what the user has asked for.
  std::string first_output() const {
    return after.empty() ? outputs[0].path : ValueOf(after[0], "-o");
  }

  // Its tools and steps, with this machine's paths.
  v1::Plan plan;
  // The path of each of the tools' files, by its digest.
  std::map<std::string, std::string> tool_paths;
  // All that the steps would get.
  Variables variables;
  std::vector<std::string> sources;
  // What the user has asked for, and what the commands of `after` read.
  std::vector<Output> outputs;
  int steps_before_depfile = 0;
  // Whether sources are read only by steps that preprocess, as those of CUDA C++ are.
  bool is_all_preprocessed = false;

  // The first command of the compiler proper, if that is served.
  CommandWords compiler;
  // The files whose stamps show whether the same programs would be found again. Empty if a wrapper
  // is among them, since that may read anything.
  std::vector<std::string> deciding_files;

  std::vector<CommandWords> before;
  std::vector<CommandWords> after;
  // The files that `before` writes, by their numbers.
  std::map<uint32_t, std::string> given_paths;
};

}  // namespace cubinet
