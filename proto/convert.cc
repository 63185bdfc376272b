#include "proto/convert.h"

#include <google/protobuf/reflection.h>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/request/option_table.h"
#include "cubinet/v1/types.pb.h"

namespace cubinet {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::RepeatedField;
using google::protobuf::RepeatedPtrField;

absl::Status CheckAllKnown(const Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return Rejected("field ", unknown.field(0).number(), " of ", message.GetTypeName(),
                  " is unknown to this server (version " CUBINET_VERSION "); upgrade it");
}

absl::StatusOr<Format> FromProto(v1::Format format) {
  if (!v1::Format_IsValid(format)) return Rejected("format ", format, " is unknown");
  return static_cast<Format>(format);
}

const FieldDescriptor* FieldOf(const OptionRow& row) {
  // Looking each up by its name would cost a hit several microseconds.
  static const auto& fields = *[] {
    auto* found = new std::vector<const FieldDescriptor*>;
    for (const OptionRow& each : OptionTable())
      found->push_back(v1::Options::descriptor()->FindFieldByName(each.field));
    return found;
  }();
  return fields[&row - OptionTable().data()];
}

template <typename T>
void SetOption(v1::Options& message, const FieldDescriptor* field, const T& value) {
  const auto* reflection = v1::Options::GetReflection();
  if constexpr (std::is_same_v<T, uint32_t>) {
    reflection->SetUInt32(&message, field, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    reflection->SetString(&message, field, ToValidUtf8(value));
  } else if constexpr (std::is_constructible_v<bool, T>) {
    reflection->SetBool(&message, field, std::optional<bool>(value).value_or(false));
  } else {
    reflection->GetMutableRepeatedFieldRef<typename T::value_type>(&message, field).CopyFrom(value);
  }
}

template <typename T>
void GetOption(const v1::Options& message, const FieldDescriptor* field, T& value) {
  const auto* reflection = v1::Options::GetReflection();
  if constexpr (std::is_same_v<T, uint32_t>) {
    if (reflection->HasField(message, field)) value = reflection->GetUInt32(message, field);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = reflection->GetString(message, field);
  } else if constexpr (std::is_constructible_v<bool, T>) {
    if (reflection->HasField(message, field)) value = reflection->GetBool(message, field);
  } else {
    const auto values = reflection->GetRepeatedFieldRef<typename T::value_type>(message, field);
    for (int i = 0; i < values.size(); ++i) value.push_back(values.Get(i));
  }
}

void AddFiles(const std::vector<File>& files, RepeatedPtrField<v1::File>& messages) {
  for (const File& file : files) {
    v1::File& message = *messages.Add();
    message.set_path(file.path);
    message.set_format(static_cast<v1::Format>(file.format));
    if (file.content) {
      message.set_content(*file.content);
    } else {
      message.set_digest(file.digest.Hex());
    }
  }
}

absl::StatusOr<std::vector<File>> FromProto(const RepeatedPtrField<v1::File>& messages) {
  std::vector<File> files;
  for (const v1::File& message : messages) {
    CUBINET_RETURN_IF_ERROR(CheckAllKnown(message));
    File file{.path = message.path()};
    if (message.has_digest()) {
      CUBINET_ASSIGN_OR_RETURN(file.digest, Digest::FromHex(message.digest()));
    } else {
      file = File::FromContent(message.path(), message.content());
    }
    CUBINET_ASSIGN_OR_RETURN(file.format, FromProto(message.format()));
    files.push_back(std::move(file));
  }
  return files;
}

void AddStrings(const std::vector<std::string>& strings, RepeatedPtrField<std::string>& field) {
  for (const std::string& text : strings) field.Add(ToValidUtf8(text));
}

void AddDiagnostics(const std::vector<Diagnostic>& diagnostics,
                    RepeatedPtrField<v1::Diagnostic>& messages) {
  for (const Diagnostic& diagnostic : diagnostics) {
    v1::Diagnostic& message = *messages.Add();
    message.set_severity(static_cast<v1::Diagnostic::Severity>(diagnostic.severity));
    message.set_file(ToValidUtf8(diagnostic.file));
    message.set_line(diagnostic.line);
    message.set_column(diagnostic.column);
    message.set_message(ToValidUtf8(diagnostic.message));
    message.set_context(ToValidUtf8(diagnostic.context));
    message.set_cause(static_cast<v1::Diagnostic::Cause>(diagnostic.cause));
  }
}

std::vector<Diagnostic> FromProto(const RepeatedPtrField<v1::Diagnostic>& messages) {
  std::vector<Diagnostic> diagnostics;
  for (const v1::Diagnostic& message : messages) {
    diagnostics.push_back({static_cast<Diagnostic::Severity>(message.severity()), message.file(),
                           message.line(), message.column(), message.message(), message.context(),
                           static_cast<Diagnostic::Cause>(message.cause())});
  }
  return diagnostics;
}

void SetShape(const std::optional<std::array<uint32_t, 3>>& shape, RepeatedField<uint32_t>& field) {
  if (shape) field.Add(shape->begin(), shape->end());
}

std::optional<std::array<uint32_t, 3>> GetShape(const RepeatedField<uint32_t>& field) {
  if (field.size() != 3) return std::nullopt;
  return std::array{field[0], field[1], field[2]};
}

v1::Kernel ToProto(const KernelInfo& kernel) {
  v1::Kernel message;
  message.set_name(ToValidUtf8(kernel.name));
  message.set_symbol(ToValidUtf8(kernel.symbol));
  message.set_target(kernel.target.Name());
  for (const Parameter& parameter : kernel.params) {
    v1::Parameter& added = *message.add_params();
    added.set_offset(parameter.offset);
    added.set_size(parameter.size);
    added.set_alignment(parameter.alignment);
    added.set_kind(static_cast<v1::Parameter::Kind>(parameter.kind));
    added.set_type(ToValidUtf8(parameter.type));
  }
  message.set_assembled(kernel.assembled);
  message.set_registers(kernel.registers);
  if (kernel.spill_bytes) message.set_spill_bytes(*kernel.spill_bytes);
  message.set_stack_bytes(kernel.stack_bytes);
  message.set_static_shared_bytes(kernel.static_shared_bytes);
  message.set_dynamic_shared_bytes(kernel.dynamic_shared_bytes);
  message.set_max_threads(kernel.max_threads);
  SetShape(kernel.required_block, *message.mutable_required_block());
  SetShape(kernel.required_cluster, *message.mutable_required_cluster());
  message.set_waits_for_predecessor(kernel.waits_for_predecessor);
  message.set_ptx_instructions(ToValidUtf8(kernel.ptx_instructions));
  message.set_grid_counts_clusters(kernel.grid_counts_clusters);
  return message;
}

absl::StatusOr<KernelInfo> FromProto(const v1::Kernel& message) {
  KernelInfo kernel{.name = message.name(),
                    .symbol = message.symbol(),
                    .assembled = message.assembled(),
                    .registers = message.registers(),
                    .stack_bytes = message.stack_bytes(),
                    .static_shared_bytes = message.static_shared_bytes(),
                    .dynamic_shared_bytes = message.dynamic_shared_bytes(),
                    .max_threads = message.max_threads(),
                    .required_block = GetShape(message.required_block()),
                    .required_cluster = GetShape(message.required_cluster()),
                    .waits_for_predecessor = message.waits_for_predecessor(),
                    .ptx_instructions = message.ptx_instructions(),
                    .grid_counts_clusters = message.grid_counts_clusters()};
  CUBINET_ASSIGN_OR_RETURN(kernel.target, Target::Parse(message.target()));
  for (const v1::Parameter& parameter : message.params()) {
    kernel.params.push_back({parameter.offset(), parameter.size(), parameter.alignment(),
                             static_cast<Parameter::Kind>(parameter.kind()), parameter.type()});
  }
  if (message.has_spill_bytes()) kernel.spill_bytes = message.spill_bytes();
  return kernel;
}

v1::Artifact ToProto(const Artifact& artifact, bool with_content) {
  v1::Artifact message;
  message.set_format(static_cast<v1::Format>(artifact.format));
  message.set_digest(artifact.digest.Hex());
  message.set_size(artifact.content.size());
  if (with_content) message.set_content(artifact.content);
  AddStrings(artifact.targets.Names(), *message.mutable_targets());
  for (const KernelInfo& kernel : artifact.kernels) *message.add_kernels() = ToProto(kernel);
  *message.mutable_toolchain() = cubinet::ToProto(artifact.toolchain);
  AddDiagnostics(artifact.warnings, *message.mutable_warnings());
  message.set_frontend(artifact.frontend);
  message.set_frontend_reason(ToValidUtf8(artifact.frontend_reason));
  return message;
}

absl::StatusOr<Artifact> FromProto(const v1::Artifact& message) {
  Artifact artifact{.content = message.content(),
                    .warnings = FromProto(message.warnings()),
                    .frontend = message.frontend(),
                    .frontend_reason = message.frontend_reason()};
  CUBINET_ASSIGN_OR_RETURN(artifact.format, FromProto(message.format()));
  CUBINET_ASSIGN_OR_RETURN(artifact.digest, Digest::FromHex(message.digest()));
  CUBINET_ASSIGN_OR_RETURN(artifact.targets,
                           TargetList::Parse(absl::StrJoin(message.targets(), ",")));
  CUBINET_ASSIGN_OR_RETURN(artifact.toolchain, cubinet::FromProto(message.toolchain()));
  for (const v1::Kernel& kernel : message.kernels()) {
    CUBINET_ASSIGN_OR_RETURN(artifact.kernels.emplace_back(), FromProto(kernel));
  }
  return artifact;
}

}  // namespace

v1::Toolchain ToProto(const ToolchainId& toolchain) {
  v1::Toolchain message;
  message.set_name(toolchain.name);
  message.set_digest(toolchain.digest.Hex());
  message.set_version(toolchain.version);
  return message;
}

absl::StatusOr<ToolchainId> FromProto(const v1::Toolchain& message) {
  CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(message.digest()));
  return ToolchainId{message.name(), digest, message.version()};
}

v1::Request ToProto(const Request& request) {
  v1::Request message;
  AddFiles(request.sources, *message.mutable_sources());
  AddFiles(request.headers, *message.mutable_headers());
  AddStrings(request.include_dirs, *message.mutable_include_dirs());
  AddStrings(request.names, *message.mutable_names());
  AddStrings(request.targets.Names(), *message.mutable_targets());
  message.set_emit(static_cast<v1::Format>(request.emit));
  message.set_toolchain(request.toolchain);
  message.set_link(request.link);
  ForEachOption([&](const OptionRow& row, auto member) {
    if (row.IsSetIn(request.options))
      SetOption(*message.mutable_options(), FieldOf(row), request.options.*member);
  });
  return message;
}

absl::StatusOr<Request> FromProto(const v1::Request& message) {
  CUBINET_RETURN_IF_ERROR(CheckAllKnown(message));
  CUBINET_RETURN_IF_ERROR(CheckAllKnown(message.options()));
  Request request{.include_dirs = {message.include_dirs().begin(), message.include_dirs().end()},
                  .names = {message.names().begin(), message.names().end()},
                  .toolchain = message.toolchain(),
                  .link = message.link()};
  CUBINET_ASSIGN_OR_RETURN(request.sources, FromProto(message.sources()));
  CUBINET_ASSIGN_OR_RETURN(request.headers, FromProto(message.headers()));
  CUBINET_ASSIGN_OR_RETURN(request.targets,
                           TargetList::Parse(absl::StrJoin(message.targets(), ",")));
  CUBINET_ASSIGN_OR_RETURN(request.emit, FromProto(message.emit()));
  ForEachOption([&](const OptionRow& row, auto member) {
    GetOption(message.options(), FieldOf(row), request.options.*member);
  });
  return request;
}

v1::Result ToProto(const Result& result, bool with_content) {
  v1::Result message;
  message.set_key(result.key.Hex());
  message.set_hit(result.hit);
  const std::string failure = ToValidUtf8(result.artifact.status().message());
  if (result.artifact.ok()) {
    *message.mutable_artifact() = ToProto(*result.artifact, with_content);
  } else if (absl::IsInvalidArgument(result.artifact.status())) {
    message.mutable_rejection()->set_message(failure);
  } else if (!result.failed_stage.empty()) {
    message.mutable_fault()->set_message(failure);
    message.mutable_fault()->set_stage(result.failed_stage);
  }
  AddDiagnostics(result.diagnostics, *message.mutable_diagnostics());
  AddStrings(result.absent_headers, *message.mutable_absent_headers());
  for (const ToolLog& log : result.tool_logs) {
    v1::ToolLog& added = *message.add_tool_logs();
    added.set_stage(log.stage);
    added.set_text(log.text);
    added.set_refused(log.refused);
  }
  return message;
}

absl::StatusOr<Result> FromProto(const v1::Result& message) {
  Result result{
      .artifact = absl::NotFoundError("not in the cache"),
      .hit = message.hit(),
      .diagnostics = FromProto(message.diagnostics()),
      .absent_headers = {message.absent_headers().begin(), message.absent_headers().end()}};
  CUBINET_ASSIGN_OR_RETURN(result.key, Digest::FromHex(message.key()));
  for (const v1::ToolLog& log : message.tool_logs())
    result.tool_logs.push_back({log.stage(), log.text(), log.refused()});
  if (message.has_artifact()) {
    CUBINET_ASSIGN_OR_RETURN(result.artifact, FromProto(message.artifact()));
  } else if (message.has_rejection()) {
    result.artifact = Rejected(message.rejection().message());
  } else if (message.has_fault()) {
    result.artifact = absl::InternalError(message.fault().message());
    result.failed_stage = message.fault().stage();
  }
  return result;
}

std::string SerializeResult(const Result& result, bool with_content) {
  return ToProto(result, with_content).SerializeAsString();
}

absl::StatusOr<Result> ParseResult(absl::string_view bytes) { return ParseAs<v1::Result>(bytes); }

}  // namespace cubinet
