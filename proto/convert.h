#pragma once

// The one place where protobuf messages and native types meet. Reading a message can fail.

#include <string>

#include "absl/status/statusor.h"
#include "core/request/catalog.h"
#include "core/types/entry_name.h"
#include "core/types/release.h"
#include "cubinet/artifact.h"
#include "cubinet/request.h"
#include "proto/explanation.h"

namespace cubinet {

namespace v1 {
class Request;
class Result;
class ListToolchainsResponse;
class GetStatsResponse;
class CompileRequest;
class Entry;
class EntryFilter;
class EntryName;
class ExplainResponse;
class Release;
class ReleaseName;
class Toolchain;
}  // namespace v1

// A file goes with its content where it has some, otherwise by digest.
v1::Request ToProto(const Request& request);
// Refuses fields that it does not know. Does not normalize.
absl::StatusOr<Request> FromProto(const v1::Request& message);

// A failure that is neither a rejection nor a compiler's fault gives a message with no outcome.
v1::Result ToProto(const Result& result, bool with_content);
// Without content in the message, the artifact's is empty. No outcome reads as NotFound.
absl::StatusOr<Result> FromProto(const v1::Result& message);

v1::ListToolchainsResponse ToProto(const Catalog& catalog);
absl::StatusOr<Catalog> FromProto(const v1::ListToolchainsResponse& message);

v1::GetStatsResponse ToProto(const ServerStats& stats);
ServerStats FromProto(const v1::GetStatsResponse& message);

v1::Toolchain ToProto(const ToolchainId& toolchain);
absl::StatusOr<ToolchainId> FromProto(const v1::Toolchain& message);

v1::ExplainResponse ToProto(const Explanation& explanation);
absl::StatusOr<Explanation> FromProto(const v1::ExplainResponse& message);

v1::ReleaseName ToProto(const ReleaseName& name);
absl::StatusOr<ReleaseName> FromProto(const v1::ReleaseName& message);
v1::EntryName ToProto(const OpaqueName& name);
absl::StatusOr<OpaqueName> FromProto(const v1::EntryName& message);
v1::Entry ToProto(const EntryInfo& entry);
absl::StatusOr<EntryInfo> FromProto(const v1::Entry& message);
v1::EntryFilter ToProto(const EntryFilter& filter);
EntryFilter FromProto(const v1::EntryFilter& message);
v1::Release ToProto(const Release& release);
absl::StatusOr<Release> FromProto(const v1::Release& message);

void SetPriority(Priority priority, v1::CompileRequest& message);
Priority PriorityOf(const v1::CompileRequest& message);

template <typename Message>
auto ParseAs(absl::string_view bytes) -> decltype(FromProto(std::declval<Message>())) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::DataLossError("a stored record is damaged");
  }
  return FromProto(message);
}

// The same messages as bytes, for storing.
std::string SerializeResult(const Result& result, bool with_content);
absl::StatusOr<Result> ParseResult(absl::string_view bytes);
std::string SerializeCatalog(const Catalog& catalog);
absl::StatusOr<Catalog> ParseCatalog(absl::string_view bytes);

}  // namespace cubinet
