#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/launcher/local_files.h"
#include "client/launcher/recipe.h"

namespace cubinet {

// Lets a tree hit in any folder. The server sees placeholders for the working directory and the
// folders of sources and headers. One whose path turns out to reach the output is pinned: it gets
// its real path back, and then hits only in the same place.
class Relocation {
 public:
  // Moves nothing.
  Relocation() = default;
  // `files` has been scanned. `base` is CUBINET_BASE_DIR.
  Relocation(const Recipe& recipe, const std::vector<std::string>& searched_folders,
             LocalFiles& files, const std::string& base);

  // For a path, or an argument or a variable with paths in it.
  std::string ToPlan(const std::string& text) const;
  std::string FromPlan(absl::string_view text) const;

  // A bit for each folder that has a placeholder.
  uint32_t moved() const { return moved_; }
  // Those of them that may not show in an output.
  uint32_t hidden() const { return moved_ & ~in_line_info_; }
  void Pin(uint32_t bits) { moved_ &= ~bits; }
  // For a file, as it is spelled, that uses __FILE__.
  void PinNamed(const std::string& path);

  // Whether a prefix map, by which the user says that a folder's place means nothing, covers
  // `path`.
  bool IsMapped(const std::string& path) const;

 private:
  void AddRoot(const std::string& spelled, LocalFiles& files);
  void PinReachedOtherwise(const CommandWords& arguments, const std::vector<std::string>& paths,
                           LocalFiles& files);
  void PinPartlyMapped(const std::string& mapped, const LocalFiles& files);
  void PinRecorded(const v1::Plan& plan, const std::string& base);
  uint32_t RootsIn(const std::string& text) const;

  // None lies in another. A root's place is its placeholder's number.
  std::vector<std::string> roots_;
  uint32_t moved_ = 0;
  // The roots that CUBINET_BASE_DIR keeps out of line info and link-time code, which then name
  // their placeholders.
  uint32_t in_line_info_ = 0;
  // What -ffile-prefix-map replaces, and what -fdebug-prefix-map does too.
  std::vector<std::string> file_maps_;
  std::vector<std::string> debug_maps_;
  // Some prefix map applies to __FILE__.
  bool maps_macros_ = false;
};

}  // namespace cubinet
