#include "server/reflection.h"

#include <google/protobuf/descriptor.pb.h>

#include "core/base/status.h"
#include "cubinet/reflection.pb.h"
#include "cubinet/v1/service.pb.h"

namespace cubinet {
namespace {

using google::protobuf::FileDescriptor;

// With all that it imports.
void AddFile(const FileDescriptor& file, reflection::Response::Files& files) {
  google::protobuf::FileDescriptorProto described;
  file.CopyTo(&described);
  files.add_files(described.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddFile(*file.dependency(i), files);
}

reflection::Response Answer(const reflection::Request& request) {
  const FileDescriptor& ours = *v1::CompileRequest::descriptor()->file();
  reflection::Response response;
  if (request.has_list_services()) {
    response.mutable_services()->add_services()->set_name(ours.service(0)->full_name());
    return response;
  }
  const FileDescriptor* file =
      request.has_file_by_name()
          ? ours.pool()->FindFileByName(request.file_by_name())
          : ours.pool()->FindFileContainingSymbol(request.file_with_symbol());
  if (file != nullptr) {
    AddFile(*file, *response.mutable_files());
  } else {
    response.mutable_error()->set_code(static_cast<int>(absl::StatusCode::kNotFound));
    response.mutable_error()->set_message("the server has no such file or symbol");
  }
  return response;
}

}  // namespace

absl::Status ServeReflection(Call& call) {
  while (true) {
    reflection::Request request;
    CUBINET_ASSIGN_OR_RETURN(const bool was_read, call.ReadNext(request));
    if (!was_read) return absl::OkStatus();
    CUBINET_RETURN_IF_ERROR(call.Write(Answer(request)));
  }
}

}  // namespace cubinet
