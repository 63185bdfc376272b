#include "tests/fuzz/fuzz_texts.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace cubinet {
namespace {

RC_GTEST_PROP(TextReaders, TakeAnyChangeToAManifest, (size_t at, const std::string& insertion)) {
  std::string text = R"(targets = ["sm_80"]
[[kernel]]
id = "k{n}"
source = "k.cu"
expect = ["spills == 0"]
matrix = { n = [1, 2] })";
  RC_ASSERT(TextReadersAnswerSanely(text.insert(at % text.size(), insertion)));
}

}  // namespace
}  // namespace cubinet
