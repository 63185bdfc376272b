#include <iostream>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/bundle/reader.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/export/elf_object.h"
#include "client/export/launchers.h"
#include "client/export/tvm_ffi.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

using Files = std::map<std::string, std::string>;

struct ExportArguments {
  std::string bundle;
  std::string host = kThisHost;
  std::string folder;
  std::string name;
  std::string abi = "c";
};

// An export's folder is searched before the system's, so its NAME.h or libNAME.a would hide these.
// The list is fixed, so that every machine writes the same files.
bool IsSystemName(const std::string& name) {
  constexpr absl::string_view kNames =
      // C's headers.
      " assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal"
      " stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib"
      " stdnoreturn string tgmath threads time uchar wchar wctype"
      // Those of POSIX, glibc and GCC.
      " aio aliases alloca ar argp argz byteswap cpio cpuid crypt cxxabi dirent dlfcn elf endian"
      " envz err error execinfo fcntl features fmtmsg fnmatch fstab fts ftw gconv getopt glob"
      " grp gshadow iconv ifaddrs immintrin langinfo lastlog libgen libintl link malloc mcheck"
      " memory mntent monetary mqueue netdb nl_types nss obstack omp paths poll printf pthread"
      " pty pwd regex resolv sched search semaphore shadow spawn stdio_ext strings syscall"
      " sysexits syslog tar termio termios ucontext ulimit unistd unwind utime utmp utmpx values"
      " wait wordexp"
      // CUDA's.
      " builtin_types cooperative_groups cublas cublas_v2 cublaslt cuda cuda_bf16 cuda_fp16"
      " cuda_fp8 cuda_runtime cuda_runtime_api cudnn cufft curand cusparse device_functions"
      " device_types driver_types library_types math_constants math_functions mma nccl nvml"
      " nvrtc vector_functions vector_types"
      // Libraries.
      " atomic c cubinet cubinet_client cubinet_compiler cubinet_runtime cudart dl gcc gcc_s m"
      " rt util z ";
  return absl::StrContains(kNames, absl::StrCat(" ", absl::AsciiStrToLower(name), " "));
}

absl::Status Resolve(ExportArguments& arguments) {
  CUBINET_ASSIGN_OR_RETURN(arguments.host, ParseHost(arguments.host));
  absl::AsciiStrToLower(&arguments.abi);
  if (arguments.abi != "c" && arguments.abi != "tvm-ffi")
    return Rejected("--abi is c or tvm-ffi, not '", arguments.abi, "'");
  if (arguments.folder.empty()) return Rejected("name the folder to write with -o");
  std::string& name = arguments.name;
  const auto usable = [&] {
    return !name.empty() && name == ToPlainName(name) && !absl::ascii_isdigit(name[0]) &&
           !IsSystemName(name);
  };
  if (!name.empty() && !usable())
    return Rejected("--name '", name,
                    "' must be a C identifier, and not the name of a system header or library; try "
                    "one such as my_kernels");
  if (name.empty()) name = ToPlainName(StemOf(arguments.bundle));
  if (!usable()) name = ToPlainName("kernels_" + name);
  return absl::OkStatus();
}

absl::Status CheckHost(const Bundle& bundle, const std::string& host) {
  return bundle.ForEach([&](const Entry& entry) {
    if (entry.host.empty() || entry.host == host) return absl::OkStatus();
    return Rejected(bundle.name(), ": ", entry.id, " is CUDA C++ that was built for ", entry.host,
                    ", and the export is for ", host,
                    ", where plain char and wchar_t differ in sign. Build it with --host ", host,
                    ", or export it with --host ", entry.host);
  });
}

absl::StatusOr<Files> FilesOf(const ExportArguments& arguments) {
  const std::string& name = arguments.name;
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(arguments.bundle));
  CUBINET_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::View(bytes, arguments.bundle));
  CUBINET_RETURN_IF_ERROR(bundle.CheckFitForRelease());
  CUBINET_RETURN_IF_ERROR(CheckHost(bundle, arguments.host));
  Files files = RuntimeHeaders();
  CUBINET_ASSIGN_OR_RETURN(files[name + ".h"], LauncherHeader(bundle, name));
  files["lib" + name + ".a"] =
      ArchiveOf(ElfObjectOf(bytes, BundleSymbol(name), arguments.host), BundleSymbol(name));
  files[name + "Config.cmake"] = CMakePackage(name);
  if (arguments.abi == "tvm-ffi") {
    std::string warnings;
    CUBINET_ASSIGN_OR_RETURN(files[name + "_tvm_ffi.c"], TvmFfiSource(bundle, name, warnings));
    files.merge(TvmFfiFiles());
    std::cerr << warnings;
  }
  return files;
}

int Export(ExportArguments& arguments) {
  if (const absl::Status usage = Resolve(arguments); !usage.ok()) return FailUsage(usage.message());
  const absl::StatusOr<Files> files = FilesOf(arguments);
  if (!files.ok()) return FailInput(files.status());
  for (const auto& [name, content] : *files) {
    // The folder cubinet/ is all ours.
    if (name.starts_with("cubinet/")) continue;
    const absl::Status clash =
        CheckIsOurs(JoinPath(arguments.folder, name),
                    name.ends_with(".a") ? BundleSymbol(arguments.name) : "Written by `cubinet");
    if (!clash.ok()) return FailUsage(clash.message());
  }
  for (const auto& [name, content] : *files) {
    const std::string path = JoinPath(arguments.folder, name);
    absl::Status written = CreateDirectories(ParentOf(path));
    if (written.ok()) written = ReplaceFile(path, content);
    if (!written.ok()) return Fail(written);
    std::cout << path << "\n";
  }
  return kExitDone;
}

}  // namespace

void AddExportCommand(CommandLine& program) {
  CommandLine command = program.Subcommand(
      "export", "Turn a bundle into a static library, a C header and a CMake package");
  const auto arguments = std::make_shared<ExportArguments>();
  command.Option("BUNDLE", "", arguments->bundle, "");
  command.Option("-o,--output", "DIR", arguments->folder, "Required");
  command.Option("--host", "TRIPLE", arguments->host,
                 "x86_64-linux-gnu or aarch64-linux-gnu (this machine)");
  command.Option("--name", "NAME", arguments->name,
                 "Of the files, and the launchers' prefix (the bundle's)");
  command.Option("--abi", "NAME", arguments->abi,
                 "c, or tvm-ffi for the source of such a module too");
  command.Examples(R"(
  cubinet build ops.toml --host aarch64-linux-gnu -o ops.bundle
  cubinet export ops.bundle --host aarch64-linux-gnu -o ops

  find_package(ops)
  target_link_libraries(app PRIVATE ops::kernels))");
  command.Action([arguments] { return Export(*arguments); });
}

}  // namespace cubinet
