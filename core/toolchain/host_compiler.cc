#include "core/toolchain/host_compiler.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"
#include "core/formats/cpp_source.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

constexpr size_t kMaxOwnHeaders = 20000;
// The C library shares its folder with every other library, so its headers are found by name.
// Released digests rest on this first list: add to the second.
constexpr absl::string_view kCommonHeaders =
    "aio alloca arpa/inet assert byteswap complex ctype dirent dlfcn elf endian err errno error "
    "execinfo fcntl features fenv fnmatch getopt glob grp iconv inttypes langinfo libgen limits "
    "link locale malloc math memory netdb netinet/in netinet/tcp poll pthread pwd regex sched "
    "search semaphore setjmp signal spawn stdc-predef stdint stdio stdlib string strings syslog "
    "termios tgmath threads time uchar ucontext unistd utime wchar wctype sys/auxv sys/epoll "
    "sys/eventfd sys/file sys/ioctl sys/mman sys/param sys/prctl sys/random sys/resource "
    "sys/select sys/shm sys/socket sys/stat sys/statvfs sys/syscall sys/sysinfo sys/time "
    "sys/times sys/types sys/uio sys/un sys/utsname sys/wait";
constexpr absl::string_view kOtherHeaders =
    "a.out aliases ar argp argz cpio envz features-time64 fmtmsg fpu_control fstab fts ftw gconv "
    "gnu-versions gshadow ieee754 ifaddrs lastlog libintl mcheck mntent monetary mqueue nl_types "
    "nss obstack paths printf proc_service pty re_comp regexp resolv sgtty shadow stab stdio_ext "
    "syscall sysexits tar termio thread_db ttyent ulimit utmp utmpx values wait wordexp "
    "finclude/math-vector-fortran rpc/netdb sys/acct sys/bitypes sys/cdefs sys/debugreg sys/dir "
    "sys/elf sys/errno sys/fanotify sys/fcntl sys/fsuid sys/gmon sys/gmon_out sys/ifunc "
    "sys/inotify sys/io sys/ipc sys/kd sys/klog sys/mount sys/msg sys/mtio sys/pci sys/perm "
    "sys/personality sys/pidfd sys/platform/x86 sys/poll sys/procfs sys/profil sys/ptrace "
    "sys/queue sys/quota sys/raw sys/reboot sys/reg sys/rseq sys/sem sys/sendfile sys/signal "
    "sys/signalfd sys/single_threaded sys/socketvar sys/soundcard sys/statfs sys/swap sys/syslog "
    "sys/sysmacros sys/termios sys/timeb sys/timerfd sys/timex sys/ttychars sys/ttydefaults "
    "sys/ucontext sys/unistd sys/user sys/vfs sys/vlimit sys/vm86 sys/vt sys/xattr";
// Folders that belong to the C library or the kernel.
constexpr absl::string_view kSystemFolders =
    "arpa asm asm-generic bits gnu linux misc mtd net netash netatalk netax25 neteconet netinet "
    "netipx netiucv netpacket netrom netrose nfs protocols rdma scsi sound video xen";
// What other libraries put into those folders, or the compiler's headers look for.
constexpr std::array kForeignPrefixes = {"rdma/rdma_cma", "rdma/rdma_verbs.h", "rdma/rsocket.h",
                                         "tbb/"};
// One of kOtherHeaders that no other header includes.
constexpr const char* kRareHeader = "/sysexits.h";

std::vector<std::string> FilesBelow(const std::string& folder) {
  return ListTree(folder, kMaxOwnHeaders).value_or(std::vector<std::string>());
}

bool IsForeign(const std::string& name) {
  const auto starts_it = [&](const char* prefix) { return name.starts_with(prefix); };
  return name[0] == '/' || name.starts_with("..") ||
         std::ranges::any_of(kForeignPrefixes, starts_it);
}

absl::StatusOr<std::string> Ask(std::vector<std::string> arguments,
                                const char* variable = "LC_ALL=C") {
  CUBINET_ASSIGN_OR_RETURN(
      const std::string answer,
      RunAndCapture({.arguments = std::move(arguments), .environment = {{variable}}}));
  return std::string(absl::StripAsciiWhitespace(answer));
}

class Copier {
 public:
  Copier(HostHeaders headers, std::string folder) : headers_(headers), folder_(std::move(folder)) {}

  absl::StatusOr<ToolchainFiles> Run(const std::string& compiler) {
    CUBINET_ASSIGN_OR_RETURN(const std::string program, FrontEndOfCompiler(compiler));
    CUBINET_ASSIGN_OR_RETURN(const std::string report,
                             Ask({compiler, "-v", "-E", "-xc++", "/dev/null", "-o", "/dev/null"}));
    CUBINET_RETURN_IF_ERROR(ReadReport(report));
    if (include_dirs_.empty()) return Rejected(compiler, " reports no include folders");
    CUBINET_RETURN_IF_ERROR(CopyProgram(program));
    CUBINET_RETURN_IF_ERROR(CopyHeaders());
    return std::move(files_);
  }

 private:
  absl::Status Write(const std::string& name, absl::string_view content, mode_t mode = 0644) {
    const std::string path = JoinPath(folder_, name);
    CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
    CUBINET_RETURN_IF_ERROR(ReplaceOwnFile(path, content));
    if (chmod(path.c_str(), mode) != 0) return SystemError("set the mode of " + path);
    files_[name] = {path, Digest::Of(content), FileStamp(path)};
    return absl::OkStatus();
  }

  // What `-v` prints: its version, the command that it runs, and the folders that are searched.
  absl::Status ReadReport(const std::string& report) {
    std::vector<std::string> arguments;
    bool in_folders = false;
    for (absl::string_view line : absl::StrSplit(report, '\n')) {
      if (absl::ConsumePrefix(&line, "gcc version ")) {
        arguments.push_back(absl::StrCat("--version=", line.substr(0, line.find(' '))));
      } else if (absl::StrContains(line, "cc1plus -E ")) {
        for (const absl::string_view word : absl::StrSplit(line, ' ')) {
          const bool kept = absl::StartsWith(word, "-D") || absl::StartsWith(word, "-m") ||
                            absl::StartsWith(word, "-f");
          if (kept) arguments.emplace_back(word);
        }
      } else if (!absl::ConsumePrefix(&line, " ")) {
        in_folders = absl::StartsWith(line, "#include <...>");
      } else if (in_folders && !absl::StartsWith(line, "/usr/local/include")) {
        CUBINET_ASSIGN_OR_RETURN(include_dirs_.emplace_back(), RealPath(std::string(line)));
      }
    }
    return Write(kHostArgumentsFile, absl::StrJoin(arguments, "\n"));
  }

  absl::Status CopyProgram(const std::string& program) {
    CUBINET_ASSIGN_OR_RETURN(const std::string code, ReadFile(program));
    CUBINET_RETURN_IF_ERROR(Write(kCc1plusFile, code, 0755));
    // It folds constants with GMP and MPFR. The C library must be the machine's own.
    CUBINET_ASSIGN_OR_RETURN(const std::string needed, Ask({program}, "LD_TRACE_LOADED_OBJECTS=1"));
    for (const absl::string_view line : absl::StrSplit(needed, '\n')) {
      const std::vector<std::string> words =
          absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
      const std::set<std::string> system = {"libc.so.6", "libdl.so.2", "libm.so.6",
                                            "libpthread.so.0"};
      if (words.size() != 4 || words[1] != "=>" || system.contains(words[0])) continue;
      CUBINET_ASSIGN_OR_RETURN(const std::string library, ReadFile(words[2]));
      CUBINET_RETURN_IF_ERROR(Write(kHostLibraryFolder + words[0], library));
    }
    return absl::OkStatus();
  }

  // All of the compiler's own folders, and the system's headers.
  std::vector<std::string> WantedHeaders() const {
    std::vector<std::string> names;
    for (const absl::string_view name : absl::StrSplit(kCommonHeaders, ' '))
      names.push_back(absl::StrCat(name, ".h"));
    for (const std::string& folder : include_dirs_) {
      const bool is_own = absl::StrContains(folder, "/c++/") || absl::StrContains(folder, "/gcc");
      if (!is_own && headers_ != HostHeaders::kWholeSysroot) continue;
      for (std::string& name : FilesBelow(folder)) names.push_back(std::move(name));
    }
    if (headers_ != HostHeaders::kAll) return names;
    for (const absl::string_view name : absl::StrSplit(kOtherHeaders, ' '))
      names.push_back(absl::StrCat(name, ".h"));
    for (const absl::string_view folder : absl::StrSplit(kSystemFolders, ' ')) {
      for (const std::string& root : include_dirs_) {
        for (const std::string& name : FilesBelow(JoinPath(root, folder)))
          names.push_back(JoinPath(folder, name));
      }
    }
    return names;
  }

  // With all that they may include.
  absl::Status CopyHeaders() {
    std::vector<std::string> pending = WantedHeaders();
    for (std::set<std::string> seen; !pending.empty();) {
      const std::string name = NormalizePath(pending.back());
      pending.pop_back();
      if (IsForeign(name) || !seen.insert(name).second) continue;
      for (size_t i = 0; i < include_dirs_.size(); ++i) {
        const std::string path = JoinPath(include_dirs_[i], name);
        if (!IsFile(path)) continue;
        CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
        CUBINET_RETURN_IF_ERROR(Write(absl::StrCat(kHostHeaderFolder, i, "/", name), text));
        for (const HeaderName& header : ScanIncludes(text).headers) {
          pending.push_back(header.name);
          if (header.quoted) pending.push_back(JoinPath(ParentOf(name), header.name));
        }
      }
    }
    return absl::OkStatus();
  }

  const HostHeaders headers_;
  const std::string folder_;
  std::vector<std::string> include_dirs_;
  ToolchainFiles files_;
};

}  // namespace

absl::StatusOr<std::string> FrontEndOfCompiler(const std::string& compiler) {
  const absl::StatusOr<std::string> path = Ask({compiler, "-print-prog-name=cc1plus"});
  if (path.ok() && path->starts_with('/') && IsFile(*path)) return RealPath(*path);
  return Rejected(compiler, " is no g++: it names no cc1plus");
}

absl::StatusOr<std::string> HostOfCompiler(const std::string& compiler) {
  CUBINET_RETURN_IF_ERROR(FrontEndOfCompiler(compiler).status());
  CUBINET_ASSIGN_OR_RETURN(const std::string triple, Ask({compiler, "-dumpmachine"}));
  return ParseHost(triple);
}

absl::StatusOr<int> MajorVersionOfCompiler(const std::string& compiler) {
  CUBINET_ASSIGN_OR_RETURN(const std::string version, Ask({compiler, "-dumpversion"}));
  int major = 0;
  if (absl::SimpleAtoi(version.substr(0, version.find('.')), &major)) return major;
  return Rejected(compiler, " reports no version");
}

absl::StatusOr<ToolchainFiles> CopyHostCompiler(const std::string& compiler, HostHeaders headers,
                                                const std::string& folder) {
  return Copier(headers, folder).Run(compiler);
}

bool IsHostFile(const std::string& name) {
  return name.starts_with("host/") || name.starts_with(kHostHeaderFolder);
}

ToolchainFiles CudaFilesOf(const Toolchain& toolchain) {
  ToolchainFiles files = toolchain.files();
  std::erase_if(files, [](const auto& file) { return IsHostFile(file.first); });
  return files;
}

ToolchainFiles HostFilesOf(const Toolchain& companion) {
  ToolchainFiles files = companion.files();
  std::erase_if(files, [](const auto& file) { return !IsHostFile(file.first); });
  return files;
}

HostHeaders HostHeadersOf(const Toolchain& companion) {
  const bool has_all = std::ranges::any_of(companion.files(), [](const auto& file) {
    return IsHostFile(file.first) && file.first.ends_with(kRareHeader);
  });
  return has_all ? HostHeaders::kAll : HostHeaders::kCommon;
}

}  // namespace cubinet
