// The part of convert.h for the messages of service.proto.

#include "core/base/status.h"
#include "core/base/text.h"
#include "cubinet/v1/service.pb.h"
#include "proto/convert.h"

namespace cubinet {

v1::ListToolchainsResponse ToProto(const Catalog& catalog) {
  v1::ListToolchainsResponse message;
  for (const Catalog::Toolchain& entry : catalog.toolchains) {
    auto& added = *message.add_entries();
    *added.mutable_toolchain() = ToProto(entry.id);
    for (const Target& target : entry.targets) added.add_targets(target.Name());
    for (const std::string& part : entry.lacks) added.add_lacks(part);
    for (const auto& [name, tool] : entry.tools) {
      auto& described = (*added.mutable_tools())[name];
      described.set_digest(tool.digest.Hex());
      described.set_banner(ToValidUtf8(tool.banner));
    }
  }
  message.set_default_name(catalog.default_name);
  message.set_lifetime_seconds(catalog.lifetime_seconds);
  message.set_stage_revisions(catalog.stage_revisions);
  message.mutable_revisions()->insert(catalog.revisions.begin(), catalog.revisions.end());
  if (catalog.llvm) message.set_llvm_digest(catalog.llvm->Hex());
  message.set_server_version(catalog.server_version);
  return message;
}

absl::StatusOr<Catalog> FromProto(const v1::ListToolchainsResponse& message) {
  Catalog catalog{.default_name = message.default_name(),
                  .lifetime_seconds = message.lifetime_seconds(),
                  .revisions = {message.revisions().begin(), message.revisions().end()},
                  .stage_revisions = message.stage_revisions(),
                  .server_version = message.server_version()};
  for (const auto& entry : message.entries()) {
    Catalog::Toolchain& added = catalog.toolchains.emplace_back();
    for (const auto& tool : entry.tools()) {
      CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(tool.second.digest()));
      added.tools[tool.first] = {digest, tool.second.banner()};
    }
    CUBINET_ASSIGN_OR_RETURN(added.id, FromProto(entry.toolchain()));
    for (const std::string& target : entry.targets()) {
      CUBINET_ASSIGN_OR_RETURN(added.targets.emplace_back(), Target::Parse(target));
    }
    added.lacks = {entry.lacks().begin(), entry.lacks().end()};
  }
  if (!message.llvm_digest().empty()) {
    CUBINET_ASSIGN_OR_RETURN(catalog.llvm, Digest::FromHex(message.llvm_digest()));
  }
  return catalog;
}

v1::GetStatsResponse ToProto(const ServerStats& stats) {
  v1::GetStatsResponse message;
  message.mutable_counters()->insert(stats.counters.begin(), stats.counters.end());
  for (const std::string& problem : stats.problems) message.add_problems(ToValidUtf8(problem));
  message.set_sandbox(stats.sandbox);
  return message;
}

ServerStats FromProto(const v1::GetStatsResponse& message) {
  ServerStats stats{.problems = {message.problems().begin(), message.problems().end()},
                    .sandbox = message.sandbox()};
  for (const auto& counter : message.counters()) stats.counters[counter.first] = counter.second;
  return stats;
}

std::string SerializeCatalog(const Catalog& catalog) {
  return ToProto(catalog).SerializeAsString();
}

absl::StatusOr<Catalog> ParseCatalog(absl::string_view bytes) {
  return ParseAs<v1::ListToolchainsResponse>(bytes);
}

v1::ExplainResponse ToProto(const Explanation& explanation) {
  v1::ExplainResponse message;
  message.set_key(explanation.key.Hex());
  message.set_cached(explanation.cached);
  message.set_frontend(explanation.frontend);
  message.set_frontend_reason(ToValidUtf8(explanation.frontend_reason));
  if (explanation.nearest) message.set_nearest_key(explanation.nearest->Hex());
  for (const Difference& difference : explanation.differences) {
    auto& added = *message.add_differences();
    added.set_subject(ToValidUtf8(difference.subject));
    added.set_before(ToValidUtf8(difference.before));
    added.set_after(ToValidUtf8(difference.after));
  }
  return message;
}

absl::StatusOr<Explanation> FromProto(const v1::ExplainResponse& message) {
  Explanation explanation{.cached = message.cached(),
                          .frontend = message.frontend(),
                          .frontend_reason = message.frontend_reason()};
  CUBINET_ASSIGN_OR_RETURN(explanation.key, Digest::FromHex(message.key()));
  if (!message.nearest_key().empty()) {
    CUBINET_ASSIGN_OR_RETURN(explanation.nearest, Digest::FromHex(message.nearest_key()));
  }
  for (const auto& difference : message.differences()) {
    explanation.differences.push_back(
        {difference.subject(), difference.before(), difference.after()});
  }
  return explanation;
}

v1::ReleaseName ToProto(const ReleaseName& name) {
  v1::ReleaseName message;
  message.set_namespace_(name.space());
  message.set_name(name.name());
  return message;
}

absl::StatusOr<ReleaseName> FromProto(const v1::ReleaseName& message) {
  return ReleaseName::Of(message.namespace_(), message.name());
}

v1::EntryName ToProto(const OpaqueName& name) {
  v1::EntryName message;
  message.set_namespace_(name.space());
  message.set_key(name.key());
  return message;
}

absl::StatusOr<OpaqueName> FromProto(const v1::EntryName& message) {
  return OpaqueName::Of(message.namespace_(), message.key());
}

v1::Entry ToProto(const EntryInfo& entry) {
  v1::Entry message;
  *message.mutable_name() = ToProto(entry.name);
  message.set_digest(entry.content.Hex());
  message.set_writer(entry.writer);
  message.set_written_at(entry.written_at);
  return message;
}

absl::StatusOr<EntryInfo> FromProto(const v1::Entry& message) {
  CUBINET_ASSIGN_OR_RETURN(OpaqueName name, FromProto(message.name()));
  CUBINET_ASSIGN_OR_RETURN(const Digest content, Digest::FromHex(message.digest()));
  return EntryInfo{std::move(name), content, message.writer(), message.written_at()};
}

v1::EntryFilter ToProto(const EntryFilter& filter) {
  v1::EntryFilter message;
  message.set_namespace_(ToValidUtf8(filter.space));
  message.set_writer(ToValidUtf8(filter.writer));
  return message;
}

EntryFilter FromProto(const v1::EntryFilter& message) {
  return {message.namespace_(), message.writer()};
}

v1::Release ToProto(const Release& release) {
  v1::Release message;
  *message.mutable_name() = ToProto(release.name);
  message.set_index(release.index.Hex());
  message.set_pinned_at(release.pinned_at);
  return message;
}

absl::StatusOr<Release> FromProto(const v1::Release& message) {
  CUBINET_ASSIGN_OR_RETURN(ReleaseName name, FromProto(message.name()));
  CUBINET_ASSIGN_OR_RETURN(const Digest index, Digest::FromHex(message.index()));
  return Release{std::move(name), index, message.pinned_at()};
}

void SetPriority(Priority priority, v1::CompileRequest& message) {
  if (priority == Priority::kBatch) message.set_priority(v1::CompileRequest::PRIORITY_BATCH);
  if (priority == Priority::kUrgent) message.set_priority(v1::CompileRequest::PRIORITY_URGENT);
}

Priority PriorityOf(const v1::CompileRequest& message) {
  if (message.priority() == v1::CompileRequest::PRIORITY_BATCH) return Priority::kBatch;
  return message.priority() == v1::CompileRequest::PRIORITY_URGENT ? Priority::kUrgent
                                                                   : Priority::kNormal;
}

}  // namespace cubinet
