#pragma once

#include <string>

namespace cubinet {

// Gives `text` to every reader of text that we wrote. False if one breaks its contract.
bool TextReadersAnswerSanely(const std::string& text);

}  // namespace cubinet
