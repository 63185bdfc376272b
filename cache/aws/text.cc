#include "cache/aws/text.h"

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

std::string XmlElement(const std::string& xml, const std::string& tag) {
  const std::vector<std::string> texts = XmlElements(xml, tag);
  return texts.empty() ? "" : texts[0];
}

std::map<std::string, std::string> IniSection(absl::string_view text, absl::string_view section) {
  std::map<std::string, std::string> values;
  bool inside = false;
  // The last name without a value, and how far it was indented.
  std::string parent;
  size_t parent_indent = 0;
  for (const absl::string_view whole : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const absl::string_view line = absl::StripAsciiWhitespace(whole);
    if (line[0] == '#' || line[0] == ';') continue;
    const size_t indent = line.data() - whole.data();
    if (indent <= parent_indent || line[0] == '[') parent.clear();
    if (line[0] == '[') {
      inside = absl::StripAsciiWhitespace(line.substr(1, line.find(']') - 1)) == section;
      continue;
    }
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first));
    const absl::string_view value = absl::StripAsciiWhitespace(parts.second);
    if (inside) values.emplace(parent + name, value);
    if (!value.empty() || !parent.empty()) continue;
    parent = name + ".";
    parent_indent = indent;
  }
  return values;
}

}  // namespace cubinet
