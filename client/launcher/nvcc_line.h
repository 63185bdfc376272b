#pragma once

#include <string>

#include "client/launcher/programs.h"

namespace cubinet {

// The few things that an nvcc command line says and that its --dryrun does not show.
struct NvccLine {
  // Also reads NVCC_PREPEND_FLAGS, NVCC_APPEND_FLAGS and options files.
  static NvccLine Read(const CommandWords& words, const Variables& variables);

  // With the words of those variables and files in their places.
  CommandWords all_words;
  // The content of each options file.
  std::vector<std::string> options_files;
  // It asks for nvcc's version, help or plan, and for no compile.
  bool is_probe = false;
  // An option that only a run of nvcc itself can honour, such as -v; empty for none.
  std::string local_option;

  // These shape the depfile.
  bool asks_for_depfile = false;
  std::string depfile_target;
  std::string output;
  std::string output_folder;
  bool lists_system_headers = true;
  bool has_phony_targets = false;
};

}  // namespace cubinet
