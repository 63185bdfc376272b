#pragma once

#include <string>

namespace cubinet {

// Gives `bytes` to the readers of nvcc's command lines and plans, of the call log and of the
// messages between programs. False if one gives a result that breaks its contract.
bool LauncherReadersAnswerSanely(const std::string& bytes);

}  // namespace cubinet
