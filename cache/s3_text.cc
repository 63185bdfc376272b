#include "cache/s3_text.h"

#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace cubinet {

std::vector<std::string> XmlElements(const std::string& xml, const std::string& tag) {
  pugi::xml_document document;
  // An answer need not be XML: that to a HEAD request is empty, and a proxy may send an error page.
  // After an error the document holds what came before it, so the result is not looked at.
  document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  std::vector<std::string> texts;
  for (const pugi::xpath_node& element : document.select_nodes(("//" + tag).c_str()))
    texts.emplace_back(element.node().child_value());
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
