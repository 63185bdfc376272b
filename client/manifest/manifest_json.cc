#include "client/manifest/manifest_json.h"

#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_replace.h"

namespace cubinet {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 8;

toml::table TableOf(const Json& object);

template <typename Put>
void Convert(const Json& value, Put put) {
  if (value.is_object()) return put(TableOf(value));
  if (value.is_string()) return put(value.get<std::string>());
  if (value.is_boolean()) return put(value.get<bool>());
  if (value.is_number_float()) return put(value.get<double>());
  if (value.is_number()) return put(value.dump());
  put([&] {
    toml::array items;
    for (const Json& item : value)
      items.push_back(std::move(*TableOf({{"", item.is_null() ? Json::array() : item}}).get("")));
    return items;
  }());
}

toml::table TableOf(const Json& object) {
  toml::table table;
  for (const auto& item : object.items()) {
    if (!item.value().is_null())
      Convert(item.value(), [&](auto value) { table.insert(item.key(), std::move(value)); });
  }
  return table;
}

}  // namespace

absl::StatusOr<toml::table> TableOfJson(absl::string_view line) {
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxDepth)
      throw std::invalid_argument(absl::StrCat("it is nested more than ", kMaxDepth, " deep"));
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key &&
        !keys.back().insert(parsed.get<std::string>()).second) {
      throw std::invalid_argument("the key " + parsed.dump() + " is given twice");
    }
    return true;
  };
  constexpr const char* kRule = "each line must be one JSON object";
  try {
    const Json object = Json::parse(line.begin(), line.end(), check);
    if (!object.is_object()) return Rejected(kRule);
    return TableOf(object);
  } catch (const Json::exception& error) {
    const absl::string_view what = error.what();
    return Rejected(kRule, ": ",
                    absl::StrReplaceAll(what.substr(what.find(']') + 2), {{"line 1, ", ""}}));
  } catch (const std::invalid_argument& error) {
    return Rejected(error.what());
  }
}

}  // namespace cubinet
