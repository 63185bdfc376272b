#pragma once

// nvcc puts a file's module id into the names of its private symbols. The id is made of the
// source's absolute path and its first external definition or, if it has none, of the process id.
// Where such a name is a global symbol, two objects with one id cannot be linked. Elsewhere any id
// will do, and one that is the same in every folder lets the object be shared.

#include <string>

#include "client/launcher/local_files.h"
#include "client/launcher/recipe.h"
#include "client/launcher/relocation.h"

namespace cubinet {

// A guess that saves a second compile.
bool MayNeedOwnModuleId(const Recipe& recipe, LocalFiles& files);

// Whether the id is part of a global symbol of this object.
bool ExportsModuleId(absl::string_view object);

// `plan` is the recipe's, relocated. `base` is CUBINET_BASE_DIR.
void GiveSharedModuleId(v1::Plan& plan);
void GiveOwnModuleId(const Recipe& recipe, const Relocation& relocation, LocalFiles& files,
                     const std::string& base, v1::Plan& plan);

}  // namespace cubinet
