#include "client/launcher/module_id.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/launcher/base_folder.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/formats/elf_file.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

bool HasUnnamedNamespace(absl::string_view text) {
  constexpr absl::string_view kWord = "namespace";
  for (size_t at = text.find(kWord); at != absl::string_view::npos; at = text.find(kWord, at + 1)) {
    if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(text.substr(at + kWord.size())), "{"))
      return true;
  }
  return false;
}

// Every file that includes CUB has cuda::std::ignore in an unnamed namespace. Two may be merged.
bool IsEmptyLibraryConstant(const Elf64_Sym& symbol, absl::string_view name) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
         ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL && symbol.st_size <= 1 &&
         absl::StartsWith(name, "_ZN4cuda3std");
}

// `path` as it is called wherever the tree lies, if the user has said what the tree is.
std::string PlaceInTree(const std::string& path, const Relocation& relocation,
                        const std::string& base) {
  if (!IsBelowBase(base, path)) return relocation.IsMapped(path) ? relocation.ToPlan(path) : path;
  return PathBelow(base, path)
      .value_or(PathBelow(RealPath(base).value_or(base), path).value_or(path));
}

}  // namespace

bool MayNeedOwnModuleId(const Recipe& recipe, LocalFiles& files) {
  for (const v1::Plan::Step& step : recipe.plan.steps()) {
    const auto is_linked_later = [](const std::string& word) {
      return word == "--device-c" || absl::StartsWith(word, "-flto");
    };
    if (std::ranges::any_of(step.arguments(), is_linked_later)) return true;
  }
  if (!recipe.after.empty()) return true;
  if (std::ranges::none_of(recipe.outputs, &Recipe::Output::is_object)) return false;
  return std::ranges::any_of(recipe.sources, [&](const std::string& source) {
    const FileNode* node = files.Follow(source);
    const auto entry = node != nullptr ? files.Offer(*node).value_or(nullptr) : nullptr;
    return entry != nullptr && HasUnnamedNamespace(*entry->content) &&
           absl::StrContains(*entry->content, "__global__");
  });
}

bool ExportsModuleId(absl::string_view object) {
  absl::StatusOr<ElfFile> file = ElfFile::Read(object, "object");
  if (!file.ok()) return true;
  const ElfSection table = file->Find(".symtab");
  Elf64_Sym symbol{};
  for (size_t at = 0; at + sizeof symbol <= table.data.size(); at += sizeof symbol) {
    std::memcpy(&symbol, table.data.data() + at, sizeof symbol);
    if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
    const absl::StatusOr<absl::string_view> name = file->Name(table.header.sh_link, symbol.st_name);
    if (!name.ok()) return true;
    const bool has_id =
        absl::StrContains(*name, "_GLOBAL__N__") || absl::StrContains(*name, "_INTERNAL_");
    if (has_id && !IsEmptyLibraryConstant(symbol, *name)) return true;
  }
  return false;
}

void GiveSharedModuleId(v1::Plan& plan) { (*plan.mutable_variables())[kSeedVariable] = "1"; }

void GiveOwnModuleId(const Recipe& recipe, const Relocation& relocation, LocalFiles& files,
                     const std::string& base, v1::Plan& plan) {
  // One source may be compiled several times, with other macros, into one program.
  const std::string output = NormalizePath(JoinPath(files.folder(), recipe.first_output()));
  std::string place = PlaceInTree(output, relocation, base);
  // Two projects may have the same place in their trees.
  for (const std::string& source : recipe.sources) {
    if (const FileNode* node = files.Follow(source); node != nullptr && place != output)
      place += node->digest();
  }
  uint32_t seed = 0;
  std::memcpy(&seed, Digest::Of(place).bytes().data(), sizeof seed);
  (*plan.mutable_variables())[kSeedVariable] = absl::StrCat(seed >> 1);

  for (int i = 0; i < plan.steps_size(); ++i) {
    const auto& real = recipe.plan.steps(i).arguments();
    const int index =
        static_cast<int>(std::ranges::find(real, "--orig_src_path_name") - real.begin()) + 1;
    if (index >= real.size()) continue;
    const std::string& source = real[index];
    const bool is_movable = IsBelowBase(base, source) || relocation.IsMapped(source);
    if (!is_movable) plan.mutable_steps(i)->set_arguments(index, source);
  }
}

}  // namespace cubinet
