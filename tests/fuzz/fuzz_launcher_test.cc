#include "tests/fuzz/fuzz_launcher.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/base/files.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

RC_GTEST_PROP(LauncherReaders, TakeAnyChangeToASample, (size_t at, const std::string& insertion)) {
  const std::string sample = *rc::gen::element<std::string>(
      "fuzz/dry_run", "fuzz/includes", "fuzz/nvcc_line", "../stored/calls-1.jsonl");
  std::string text = *ReadFile(CasePath(sample));
  RC_ASSERT(LauncherReadersAnswerSanely(text.insert(at % text.size(), insertion)));
}

}  // namespace
}  // namespace cubinet
