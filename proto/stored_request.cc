#include "proto/stored_request.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "core/base/status.h"
#include "core/base/text.h"
#include "cubinet/stored/requests.pb.h"
#include "proto/convert.h"

namespace cubinet {
namespace {

constexpr uint32_t kReproducerVersion = 1;
constexpr uint32_t kStoredRequestVersion = 1;

struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ": ", message);
  }
  std::string text;
};

}  // namespace

std::string WriteReproducer(const Request& request, const ToolchainId& toolchain,
                            absl::string_view failure) {
  stored::Reproducer message;
  message.set_format_version(kReproducerVersion);
  message.set_failure(ToValidUtf8(failure));
  *message.mutable_toolchain() = ToProto(toolchain);
  *message.mutable_request() = ToProto(request);
  message.mutable_request()->set_toolchain(toolchain.digest.Hex());
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return "# A Cubinet reproducer. Run it again with: cubinet replay THIS_FILE\n" + text;
}

absl::StatusOr<Request> ReadReproducer(const std::string& text) {
  stored::Reproducer message;
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  const bool parsed = parser.ParseFromString(text, &message);
  if (message.format_version() > kReproducerVersion) {
    return Rejected("reproducer format ", message.format_version(), " needs a newer Cubinet");
  }
  if (!parsed || !message.has_request()) return Rejected("not a reproducer. ", error.text);
  return FromProto(message.request());
}

std::string PackRequest(StoredRequest stored, const ContentWriter& put) {
  for (auto* files : {&stored.request.sources, &stored.request.headers}) {
    for (File& file : *files) {
      if (file.content) put(file.digest, *std::exchange(file.content, nullptr));
    }
  }
  stored::StoredRequest message;
  message.set_format_version(kStoredRequestVersion);
  if (!stored.request.headers.empty()) {
    const std::string list =
        ToProto(Request{.headers = std::exchange(stored.request.headers, {})}).SerializeAsString();
    const Digest digest = Digest::Of(list);
    put(digest, list);
    message.set_header_list(digest.Hex());
  }
  *message.mutable_request() = ToProto(stored.request);
  message.set_toolchain_name(stored.toolchain_name);
  message.set_compiler(stored.compiler);
  message.set_time(stored.time);
  message.set_id(ToValidUtf8(stored.id));
  for (const auto& [name, value] : stored.tags)
    (*message.mutable_tags())[ToValidUtf8(name)] = ToValidUtf8(value);
  return message.SerializeAsString();
}

absl::StatusOr<StoredRequest> UnpackRequest(const std::string& bytes, const ContentReader& get) {
  stored::StoredRequest message;
  if (!message.ParseFromString(bytes) || message.format_version() == 0)
    return absl::DataLossError("it is damaged");
  if (message.format_version() > kStoredRequestVersion) {
    return Rejected("its format ", message.format_version(), " needs a newer Cubinet");
  }
  if (!message.header_list().empty()) {
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(message.header_list()));
    CUBINET_ASSIGN_OR_RETURN(const std::string list, get(digest));
    if (!message.mutable_request()->MergeFromString(list))
      return absl::DataLossError("its headers are damaged");
  }
  StoredRequest stored{.toolchain_name = message.toolchain_name(),
                       .compiler = message.compiler(),
                       .time = message.time(),
                       .id = message.id()};
  for (const auto& tag : message.tags()) stored.tags[tag.first] = tag.second;
  CUBINET_ASSIGN_OR_RETURN(stored.request, FromProto(message.request()));
  return stored;
}

}  // namespace cubinet
