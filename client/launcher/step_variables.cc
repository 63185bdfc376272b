#include "client/launcher/step_variables.h"

#include <langinfo.h>

#include <algorithm>
#include <array>
#include <clocale>

#include "plan/terms.h"

namespace cubinet {
namespace {

constexpr std::array kSent = {"CPATH",
                              "C_INCLUDE_PATH",
                              "CPLUS_INCLUDE_PATH",
                              "GCC_EXEC_PREFIX",
                              "SOURCE_DATE_EPOCH",
                              "GCC_COLORS",
                              "GCC_URLS",
                              "TERM_URLS",
                              "NVVMIR_LIBRARY_DIR",
                              "GCC_EXTRA_DIAGNOSTIC_OUTPUT"};

// These concern a terminal, where temporaries lie, or how many threads may run.
constexpr std::array kIdle = {"TERM",      "COLORTERM", "COLUMNS", "TMPDIR",  "TMP",
                              "TEMP",      "TEMPDIR",   "LANG",    "LC_ALL",  "PWD",
                              "MAKEFLAGS", "PATH",      "HOME",    "NO_COLOR"};

bool LocaleIsUtf8() {
  const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
  if (locale == nullptr) return false;
  const bool is_utf8 = nl_langinfo_l(CODESET, locale) == absl::string_view("UTF-8");
  freelocale(locale);
  return is_utf8;
}

}  // namespace

Variables VariablesForSteps(const Variables& all) {
  Variables sent;
  for (const char* name : kSent) {
    if (all.contains(name)) sent[name] = all.at(name);
  }
  if (LocaleIsUtf8()) sent[kCodesetVariable] = "UTF-8";
  return sent;
}

bool IsIdleVariable(const std::string& name) { return std::ranges::count(kIdle, name) != 0; }

}  // namespace cubinet
