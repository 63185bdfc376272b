#include "compiler/workers/wire.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "compiler/workers/worker.pb.h"
#include "core/base/status.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

constexpr size_t kMaxFiles = kFirstToolFile + kMaxToolFiles;
constexpr size_t kMaxMessageBytes = 8192;

struct alignas(cmsghdr) FileSpace {
  std::array<char, CMSG_SPACE(kMaxFiles * sizeof(int))> bytes{};
};

using FileList = google::protobuf::RepeatedPtrField<worker::JobOrder::File>;

absl::Status AddFiles(const std::vector<File>& files, const JobContext& context, FileList& list,
                      uint64_t& total) {
  for (const File& file : files) {
    CUBINET_ASSIGN_OR_RETURN(const auto content, ContentOf(file, context));
    total += content->size();
    if (total > kMaxRequestBytes) {
      return Rejected("the inputs are larger than ", kMaxRequestBytes >> 20, " MiB together");
    }
    worker::JobOrder::File& added = *list.Add();
    added.set_path(file.path);
    added.set_content(*content);
    added.set_format(static_cast<uint32_t>(file.format));
  }
  return absl::OkStatus();
}

std::vector<File> TakeFiles(FileList& list) {
  std::vector<File> files;
  for (worker::JobOrder::File& file : list) {
    files.push_back({.path = file.path(),
                     .content = std::make_shared<std::string>(std::move(*file.mutable_content())),
                     .format = static_cast<Format>(file.format())});
  }
  return files;
}

absl::Status Garbled() { return absl::InternalError("a message of a worker is garbled"); }

}  // namespace

absl::StatusOr<std::pair<Fd, Fd>> CreateSocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("create a socket for a worker");
  }
  return std::pair{Fd(ends[0]), Fd(ends[1])};
}

absl::Status SendMessage(int socket, absl::string_view bytes, const std::vector<int>& files) {
  if (files.size() > kMaxFiles) return absl::InternalError("a job has too many outputs");
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  FileSpace space;
  if (!files.empty()) {
    const size_t size = files.size() * sizeof(int);
    message.msg_control = &space;
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), files.data(), size);
  }
  while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return SystemError("reach a worker");
  }
  return absl::OkStatus();
}

absl::StatusOr<Message> ReceiveMessage(int socket) {
  std::array<char, kMaxMessageBytes> buffer{};
  iovec data{buffer.data(), buffer.size()};
  FileSpace space;
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
  ssize_t size = 0;
  while ((size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) {
  }
  if (size <= 0) return absl::UnavailableError("the worker has gone");
  Message received{.bytes = std::string(buffer.data(), size)};
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      received.files.emplace_back(fd);
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) {
    return absl::ResourceExhaustedError("the worker ran out of file descriptors");
  }
  return received;
}

void NoteSenders(int socket) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

pid_t ReceiveSender(int socket) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const cmsghdr* header = recvmsg(socket, &message, 0) > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  const int off = 0;
  setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &off, sizeof off);
  ucred sender{};
  if (header != nullptr && header->cmsg_type == SCM_CREDENTIALS)
    std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
  return sender.pid;
}

std::string EncodeGreeting(const Greeting& greeting) {
  worker::Greeting message;
  message.set_refusal(greeting.refusal.substr(0, kMaxMessageBytes / 2));
  message.set_sandbox(greeting.sandbox);
  message.set_library_digest(greeting.libraries.Hex());
  message.set_revisions(AllStageRevisions());
  return message.SerializeAsString();
}

absl::StatusOr<Greeting> DecodeGreeting(const std::string& bytes) {
  worker::Greeting message;
  if (!message.ParseFromString(bytes)) return Garbled();
  if (message.revisions() != AllStageRevisions()) {
    return Greeting{
        "the worker is of another version than the server; build or install both again"};
  }
  return Greeting{message.refusal(), message.sandbox(),
                  Digest::FromHex(message.library_digest()).value_or(Digest())};
}

absl::StatusOr<std::string> EncodeJob(const Job& job, const JobContext& context,
                                      const ProcessLimits& limits) {
  worker::JobOrder message;
  message.set_stage(static_cast<uint32_t>(job.stage));
  message.mutable_arguments()->Add(job.arguments.begin(), job.arguments.end());
  message.mutable_names()->Add(job.names.begin(), job.names.end());
  uint64_t total = 0;
  CUBINET_RETURN_IF_ERROR(AddFiles(job.inputs, context, *message.mutable_inputs(), total));
  CUBINET_RETURN_IF_ERROR(AddFiles(job.headers, context, *message.mutable_headers(), total));
  message.set_emits_lto(job.traits.emits_lto);
  message.set_via_fatbinary(job.traits.via_fatbinary);
  message.mutable_include_dirs()->Add(job.traits.include_dirs.begin(),
                                      job.traits.include_dirs.end());
  message.set_precompile(job.precompile);
  message.set_address_space_limit(limits.address_space_bytes);
  message.set_output_limit(limits.output_bytes);
  return message.SerializeAsString();
}

absl::StatusOr<std::pair<Job, ProcessLimits>> DecodeJob(const std::string& bytes) {
  worker::JobOrder message;
  if (!message.ParseFromString(bytes)) return Garbled();
  Job job{
      .stage = static_cast<Stage>(message.stage()),
      .arguments = {message.arguments().begin(), message.arguments().end()},
      .inputs = TakeFiles(*message.mutable_inputs()),
      .headers = TakeFiles(*message.mutable_headers()),
      .names = {message.names().begin(), message.names().end()},
      .traits = {.emits_lto = message.emits_lto(),
                 .via_fatbinary = message.via_fatbinary(),
                 .include_dirs = {message.include_dirs().begin(), message.include_dirs().end()}},
      .precompile = message.precompile()};
  return std::pair{std::move(job),
                   ProcessLimits{message.address_space_limit(), message.output_limit()}};
}

std::string EncodeStep(const StepJob& step, const ProcessLimits& limits) {
  worker::StepOrder message;
  message.set_name(step.name);
  message.set_is_front_end(step.is_front_end);
  message.mutable_arguments()->Assign(step.arguments.begin(), step.arguments.end());
  message.set_address_space_limit(limits.address_space_bytes);
  message.set_output_limit(limits.output_bytes);
  return message.SerializeAsString();
}

absl::StatusOr<std::pair<StepJob, ProcessLimits>> DecodeStep(const std::string& bytes) {
  worker::StepOrder message;
  if (!message.ParseFromString(bytes)) return Garbled();
  return std::pair{StepJob{.name = message.name(),
                           .arguments = {message.arguments().begin(), message.arguments().end()},
                           .is_front_end = message.is_front_end()},
                   ProcessLimits{message.address_space_limit(), message.output_limit()}};
}

std::string EncodeReport(const JobResult& result) {
  worker::JobReport message;
  message.mutable_symbols()->Add(result.symbols.begin(), result.symbols.end());
  message.mutable_headers_read()->Add(result.headers_read.begin(), result.headers_read.end());
  message.mutable_headers_absent()->Add(result.headers_absent.begin(), result.headers_absent.end());
  message.set_used_precompiled(result.used_precompiled);
  message.set_log(result.log);
  message.set_output(result.output);
  message.mutable_named_outputs()->insert(result.named_outputs.begin(), result.named_outputs.end());
  return message.SerializeAsString();
}

absl::StatusOr<JobResult> DecodeReport(const std::string& bytes) {
  worker::JobReport message;
  if (!message.ParseFromString(bytes)) return Garbled();
  return JobResult{
      .output = std::move(*message.mutable_output()),
      .log = std::move(*message.mutable_log()),
      .named_outputs = {message.named_outputs().begin(), message.named_outputs().end()},
      .symbols = {message.symbols().begin(), message.symbols().end()},
      .headers_read = {message.headers_read().begin(), message.headers_read().end()},
      .headers_absent = {message.headers_absent().begin(), message.headers_absent().end()},
      .used_precompiled = message.used_precompiled()};
}

}  // namespace cubinet
