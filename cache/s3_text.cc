#include "cache/s3_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace cubinet {

std::vector<std::string> XmlElements(const std::string& xml, const std::string& tag) {
  std::vector<std::string> texts;
  const std::string start = "<" + tag + ">";
  for (size_t at = 0; (at = xml.find(start, at)) != std::string::npos;) {
    at += start.size();
    texts.push_back(xml.substr(at, xml.find('<', at) - at));
  }
  return texts;
}

std::map<std::string, std::string> IniSection(absl::string_view text, absl::string_view section) {
  std::map<std::string, std::string> values;
  bool inside = false;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (line[0] == '[')
      inside = absl::StripAsciiWhitespace(line.substr(1, line.find(']') - 1)) == section;
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    if (inside)
      values.emplace(absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first)),
                     absl::StripAsciiWhitespace(parts.second));
  }
  return values;
}

}  // namespace cubinet
