#include "client/launcher/relocation.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/launcher/base_folder.h"
#include "core/base/paths.h"
#include "plan/recorded_places.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

// The compiler's own headers and the steps' temporaries lie in these.
constexpr std::array kFixedFolders = {
    "/", "/tmp", "/usr", "/usr/include", "/usr/local", "/usr/local/include"};

bool IsWithin(const std::string& folder, absl::string_view path) {
  return absl::ConsumePrefix(&path, folder) && (path.empty() || path[0] == '/');
}

// Where `root` next stands in `text` as the start of a path.
size_t FindRoot(const std::string& text, const std::string& root, size_t from) {
  for (size_t at = text.find(root, from); at != std::string::npos; at = text.find(root, at + 1)) {
    const size_t end = at + root.size();
    const bool starts = at == 0 || absl::StrContains("=,:\"", text[at - 1]);
    if (starts && (end == text.size() || absl::StrContains("/=,:\"", text[end]))) return at;
  }
  return std::string::npos;
}

}  // namespace

Relocation::Relocation(const Recipe& recipe, const std::vector<std::string>& searched_folders,
                       LocalFiles& files, const std::string& base) {
  const CommandWords& arguments = recipe.compiler;
  std::vector<std::string> mapped;
  AddRoot(files.folder(), files);
  for (const std::string& source : recipe.sources) AddRoot(ParentOf(source), files);
  for (size_t i = 1; i < arguments.size(); ++i) {
    absl::string_view map = arguments[i];
    const bool maps_all = absl::ConsumePrefix(&map, "-ffile-prefix-map=");
    const bool maps_debug = maps_all || absl::ConsumePrefix(&map, "-fdebug-prefix-map=");
    if (maps_debug || absl::ConsumePrefix(&map, "-fmacro-prefix-map=")) {
      const std::string folder(absl::StripSuffix(map.substr(0, map.rfind('=')), "/"));
      maps_macros_ = maps_macros_ || maps_all || !maps_debug;
      if (maps_all) file_maps_.push_back(folder);
      if (maps_debug) debug_maps_.push_back(folder);
      AddRoot(folder, files);
      mapped.emplace_back(map.substr(0, map.rfind('=')));
    } else if (std::ranges::count(searched_folders, arguments[i]) != 0) {
      AddRoot(arguments[i], files);
    }
  }
  for (size_t i = 0; i < roots_.size(); ++i) moved_ |= 1U << i;
  PinReachedOtherwise(arguments, searched_folders, files);
  PinReachedOtherwise(arguments, recipe.sources, files);
  for (const std::string& prefix : mapped) {
    if (!absl::EndsWith(prefix, "/")) PinPartlyMapped(prefix, files);
  }
  PinRecorded(recipe.plan, base);
}

void Relocation::AddRoot(const std::string& spelled, LocalFiles& files) {
  if (!absl::StartsWith(spelled, "/")) return;
  std::string root = NormalizePath(spelled.substr(0, spelled.find("/..")));
  const FileNode* node = files.Follow(root);
  if (node == nullptr || node->path() != root) return;
  // A placeholder has no parent, so a root takes in every folder that a ".." reaches.
  while (files.climbed().contains(root)) root = ParentOf(root);
  const auto holds_it = [&](const std::string& other) { return IsWithin(other, root); };
  if (std::ranges::count(kFixedFolders, root) != 0 || std::ranges::any_of(roots_, holds_it)) return;
  std::erase_if(roots_, [&](const std::string& other) { return IsWithin(root, other); });
  if (roots_.size() < kMaxPlaceholders) roots_.push_back(root);
}

// The compiler would not find a root that it reaches through a link, or by a path of its own.
void Relocation::PinReachedOtherwise(const CommandWords& arguments,
                                     const std::vector<std::string>& paths, LocalFiles& files) {
  for (const std::string& path : paths) {
    const FileNode* node = files.Follow(path);
    if (node == nullptr || path[0] != '/') continue;
    const bool is_given = std::ranges::count(arguments, path) != 0;
    Pin(RootsIn(node->path()) & ~(is_given ? RootsIn(path) : 0));
  }
}

// These paths would be found in the output only after a whole compile, or not at all, since
// fatbins are compressed.
void Relocation::PinRecorded(const v1::Plan& plan, const std::string& base) {
  uint32_t unmapped = 0;
  uint32_t below_base = 0;
  for (size_t i = 0; i < roots_.size(); ++i) {
    if (std::ranges::count(debug_maps_, roots_[i]) == 0) unmapped |= 1U << i;
    if (IsBelowBase(base, roots_[i])) below_base |= 1U << i;
  }
  for (const v1::Plan::Step& step : plan.steps()) {
    const ToolRow& tool = ToolRowOf(plan, step);
    for (const std::string& word : step.arguments()) {
      if (tool.name == "fatbinary") Pin(RootsIn(word));
      const Records records = RecordedBy(word);
      if (records == Records::kDevicePaths && !tool.is_host) {
        Pin(~below_base);
        in_line_info_ = below_base;
      }
      if (records == Records::kDebugInfo) Pin(tool.is_host ? unmapped : ~0U);
      if (records == Records::kHostPaths) Pin(~0U);
    }
  }
}

// GCC matches a prefix map as text, so one for /x/src also changes /x/src-gen. A placeholder would
// not.
void Relocation::PinPartlyMapped(const std::string& mapped, const LocalFiles& files) {
  for (const LocalFiles::Entry* entry : files.Known()) {
    const std::string& path = entry->node.path();
    if (absl::StartsWith(path, mapped) && !IsWithin(mapped, path))
      Pin(RootsIn(mapped) | RootsIn(path));
  }
}

void Relocation::PinNamed(const std::string& path) {
  if (!maps_macros_) Pin(RootsIn(path));
}

uint32_t Relocation::RootsIn(const std::string& text) const {
  uint32_t bits = 0;
  for (size_t i = 0; i < roots_.size(); ++i) {
    if (FindRoot(text, roots_[i], 0) != std::string::npos) bits |= 1U << i;
  }
  return bits;
}

std::string Relocation::ToPlan(const std::string& text) const {
  std::string moved = text;
  for (int i = 0; i < std::ssize(roots_); ++i) {
    if ((moved_ >> i & 1U) == 0) continue;
    for (size_t at = FindRoot(moved, roots_[i], 0); at != std::string::npos;
         at = FindRoot(moved, roots_[i], at + 1))
      moved.replace(at, roots_[i].size(), Placeholder(i));
  }
  return moved;
}

std::string Relocation::FromPlan(absl::string_view text) const {
  const uint32_t bits = PlaceholdersIn(text) & moved_;
  if (bits == 0) return std::string(text);
  std::vector<std::pair<std::string, absl::string_view>> names;
  for (int i = 0; i < std::ssize(roots_); ++i) {
    if ((bits >> i & 1U) != 0) names.emplace_back(Placeholder(i), roots_[i]);
  }
  return absl::StrReplaceAll(text, names);
}

bool Relocation::IsMapped(const std::string& path) const {
  return std::ranges::any_of(file_maps_,
                             [&](const std::string& folder) { return IsWithin(folder, path); });
}

}  // namespace cubinet
