#pragma once

// The little that is read of S3's answers and of AWS's files.

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubinet {

// The text of each element with that tag, in order and with entities decoded. `tag` is a plain
// word.
std::vector<std::string> XmlElements(const std::string& xml, const std::string& tag);
// The first of them; empty if there is none.
std::string XmlElement(const std::string& xml, const std::string& tag);

// The values below "[section]", by their names in lower case. The first of a name counts. One
// that is indented below "s3 =" has the name "s3.NAME".
std::map<std::string, std::string> IniSection(absl::string_view text, absl::string_view section);

}  // namespace cubinet
