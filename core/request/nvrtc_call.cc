#include "core/request/nvrtc_call.h"

#include <cstdlib>

namespace cubinet {
namespace {

constexpr const char* kFormatVersion = "1";

// Gives the fields in turn. Once one is missing or malformed, all are empty and ok() is false.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : fields_(Split(bytes)) {
    ok_ = Text() == kFormatVersion && ok_;
  }

  bool ok() const { return ok_ && next_ == fields_.size(); }

  std::string Text() {
    ok_ = ok_ && next_ < fields_.size();
    return ok_ ? std::move(fields_[next_++]) : "";
  }

  // Its length is a multiple of `row_size`.
  Fields List(size_t row_size = 1) {
    Fields list = Split(Text());
    ok_ = ok_ && list.size() % row_size == 0;
    return ok_ ? list : Fields();
  }

 private:
  Fields Split(std::string_view bytes) {
    std::optional<Fields> fields = SplitFields(bytes);
    ok_ = ok_ && fields.has_value();
    return std::move(fields).value_or(Fields());
  }

  bool ok_ = true;
  size_t next_ = 0;
  Fields fields_;
};

int NumberOf(const std::string& text) {
  return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
}

std::string JoinAnswers(const std::map<std::string, NvrtcResult::Answer>& answers) {
  Fields rows;
  for (const auto& [name, answer] : answers)
    rows.insert(rows.end(), {name, std::to_string(answer.status), answer.bytes});
  return JoinFields(rows);
}

std::map<std::string, NvrtcResult::Answer> ReadAnswers(FieldReader& reader) {
  Fields rows = reader.List(3);
  std::map<std::string, NvrtcResult::Answer> answers;
  for (size_t i = 0; i < rows.size(); i += 3)
    answers[rows[i]] = {NumberOf(rows[i + 1]), std::move(rows[i + 2])};
  return answers;
}

}  // namespace

std::string NvrtcCall::Encode() const {
  Fields alias_rows;
  for (const auto& [spelling, header] : aliases)
    alias_rows.insert(alias_rows.end(), {spelling, header});
  return JoinFields({kFormatVersion, source, JoinFields(name), JoinFields(header_names),
                     JoinFields(header_texts), JoinFields(options), JoinFields(name_expressions),
                     folder, JoinFields(alias_rows)});
}

std::optional<NvrtcCall> NvrtcCall::Decode(std::string_view bytes) {
  FieldReader reader(bytes);
  NvrtcCall call{reader.Text(), reader.List(), reader.List(), reader.List(),
                 reader.List(), reader.List(), reader.Text()};
  const Fields alias_rows = reader.List(2);
  for (size_t i = 0; i < alias_rows.size(); i += 2) call.aliases[alias_rows[i]] = alias_rows[i + 1];
  if (!reader.ok() || call.name.size() > 1 || call.header_names.size() != call.header_texts.size())
    return std::nullopt;
  return call;
}

std::string NvrtcResult::Encode() const {
  return JoinFields({kFormatVersion, std::to_string(status), JoinAnswers(outputs),
                     JoinAnswers(lowered_names), JoinFields(read), JoinFields(absent), inexact});
}

std::optional<NvrtcResult> NvrtcResult::Decode(std::string_view bytes) {
  FieldReader reader(bytes);
  NvrtcResult result{NumberOf(reader.Text()), ReadAnswers(reader), ReadAnswers(reader),
                     reader.List(),           reader.List(),       reader.Text()};
  if (!reader.ok()) return std::nullopt;
  return result;
}

std::string TidySpelling(std::string_view path) {
  std::string tidy = path.starts_with('/') ? "/" : "";
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    if (part.empty() || part == ".") continue;
    if (!tidy.empty() && tidy != "/") tidy += '/';
    tidy += part;
  }
  return tidy;
}

}  // namespace cubinet
