#pragma once

#include <string>

namespace cubinet {

// Gives `bytes` to the readers of bundles, cubins, fatbins, PTX and .npy files. False if one fails
// in a way that its contract does not allow. Digests would stop nearly all changes to a bundle's
// index before it is decoded, so `bytes` are also XORed onto a sound page and root.
bool ReadersAnswerSanely(const std::string& bytes);

}  // namespace cubinet
