#include "core/request/request_key.h"

#include "core/request/normalize.h"
#include "core/request/option_table.h"
#include "core/types/key_builder.h"

namespace cubinet {

Digest RequestKey(const Request& request, const CompilerIdentity& compiler) {
  KeyBuilder key("request/1");
  key.Add("toolchain", compiler.toolchain).Add("stages", compiler.stage_revisions);
  if (UsesLlvm(request)) key.Add("llvm", compiler.llvm);
  for (const File& source : request.sources) {
    key.Add("source", source.path).Add("format", FormatName(source.format));
    key.Add("content", source.digest);
  }
  for (const File& header : request.headers) {
    key.Add("header", header.path).Add("content", header.digest);
  }
  key.Add("include", request.include_dirs).Add("name", request.names);
  key.Add("target", request.targets.Names()).Add("emit", FormatName(request.emit));
  if (request.link) key.Add("link", "");

  // Defaults are left out, so that a new option keeps the keys of requests that do not use it.
  ForEachOption([&](const OptionRow& row, auto member) {
    if (!row.IsSetIn(request.options)) return;
    const auto& value = request.options.*member;
    if constexpr (requires { value.has_value(); }) {
      key.Add(row.field, value.value_or(false));
    } else {
      key.Add(row.field, value);
    }
  });
  return key.Finish();
}

}  // namespace cubinet
