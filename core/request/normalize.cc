#include "core/request/normalize.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/request/nvcc_options.h"
#include "core/request/option_table.h"
#include "core/request/policy.h"
#include "core/request/ptxas_options.h"
#include "core/types/format_table.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

constexpr size_t kMaxPathBytes = 1024;
constexpr size_t kMaxTextBytes = size_t{64} << 10;

// Such text ends up on one line of what a compiler reads.
absl::Status CheckLine(absl::string_view what, absl::string_view text, size_t limit) {
  const auto refuse = [&](absl::string_view reason) {
    return Rejected(what, " '", absl::CHexEscape(text.substr(0, 100)), "' ", reason);
  };
  if (text.empty()) return refuse("is empty");
  if (text.size() > limit) return refuse(absl::StrCat("is longer than ", limit, " bytes"));
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
    return absl::OkStatus();
  if (std::ranges::any_of(text, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); })) {
    return refuse("holds a line break or another control character");
  }
  return ToValidUtf8(text) == text ? absl::OkStatus() : refuse("is not UTF-8");
}

absl::Status NormalizeInside(std::string& path) {
  CUBINET_RETURN_IF_ERROR(CheckLine("the path", path, kMaxPathBytes));
  path = NormalizePath(path);
  if (path[0] == '/' || path == ".." || absl::StartsWith(path, "../")) {
    return Rejected("the path '", path,
                    "' leaves the request: paths in one are relative, without '..'");
  }
  return absl::OkStatus();
}

absl::Status NormalizeFiles(Request& request) {
  if (request.sources.empty()) return Rejected("the request has no source");
  if (request.sources.size() > 1 && !request.link) {
    return Rejected("a compile takes one source, not ", request.sources.size());
  }
  if (request.sources.size() + request.headers.size() + request.include_dirs.size() >
      kMaxRequestFiles) {
    return Rejected("the request has more than ", kMaxRequestFiles, " files");
  }
  std::unordered_set<std::string_view> paths;
  for (std::vector<File>* files : {&request.sources, &request.headers}) {
    for (File& file : *files) {
      CUBINET_RETURN_IF_ERROR(NormalizeInside(file.path));
      if (!paths.insert(file.path).second) return Rejected("two files are named '", file.path, "'");
      if (file.content && file.content->size() > kMaxInputBytes) {
        return Rejected("'", file.path, "' is larger than ", kMaxInputBytes >> 20, " MiB");
      }
    }
  }
  std::ranges::sort(request.headers, {}, &File::path);
  for (File& source : request.sources) {
    if (source.format == Format::kUnspecified) source.format = FormatOfPath(source.path);
    if (source.format == Format::kUnspecified) {
      return Rejected("cannot tell what '", source.path, "' holds: name it ",
                      ListOfExtensions(InputFormats()), ", or give the format (-x)");
    }
  }
  std::vector<std::string> directories;
  for (std::string& directory : request.include_dirs) {
    CUBINET_RETURN_IF_ERROR(NormalizeInside(directory));
    if (std::ranges::count(directories, directory) == 0) directories.push_back(directory);
  }
  request.include_dirs = std::move(directories);
  return absl::OkStatus();
}

absl::Status CheckCanBeLinked(const File& source) {
  if (RowOf(source.format).can_be_linked) return absl::OkStatus();
  return Rejected("'", source.path, "' is ", FormatName(source.format), ", and linking takes ",
                  ListOfNames(LinkableFormats()),
                  ": compile it first, with --relocatable or --emit ltoir");
}

absl::Status CheckCanGive(const Request& request) {
  const Format input = InputOf(request);
  const std::vector<Format> outputs = OutputsOf(input);
  if (outputs.empty()) return Rejected(FormatName(input), " cannot be compiled any further");
  if (std::ranges::count(outputs, request.emit) == 0) {
    return Rejected(request.link ? "linking" : absl::StrCat(FormatName(input), " input"),
                    " cannot give ", FormatName(request.emit), ", only ", ListOfNames(outputs));
  }
  const std::set<Target>& wanted_as_ptx = request.targets.ptx;
  if (!wanted_as_ptx.empty() && std::ranges::count(outputs, Format::kPtx) == 0) {
    return Rejected("PTX for ", wanted_as_ptx.begin()->PtxName(),
                    " cannot be made from this input");
  }
  return absl::OkStatus();
}

// From sm_90 on, tileiras makes code for one architecture alone. The target says so, or a bundle
// would offer sm_100's code to sm_103.
absl::Status NormalizeTileTargets(TargetList& targets) {
  std::set<Target> exact;
  for (const Target& target : targets.cubins) {
    if (target.number() < 80) return Rejected("Tile IR needs sm_80 or later, not ", target.Name());
    if (target.suffix() == Target::Suffix::kFamily)
      return Rejected("Tile IR cannot be compiled for a whole family, as ", target.Name(), " asks");
    const std::string name = absl::StrCat("sm_", target.number(), target.number() >= 90 ? "a" : "");
    CUBINET_ASSIGN_OR_RETURN(const Target only_that, Target::Parse(name));
    exact.insert(only_that);
  }
  targets.cubins = std::move(exact);
  return absl::OkStatus();
}

// All that such a call depends on is in its source and its headers.
Request NormalizeNvrtcCall(Request request) {
  return Request{.sources = std::move(request.sources),
                 .headers = std::move(request.headers),
                 .emit = Format::kNvrtcResult,
                 .toolchain = std::move(request.toolchain)};
}

absl::Status NormalizeOutput(Request& request) {
  using enum Format;
  if (InputOf(request) == kTileIr) CUBINET_RETURN_IF_ERROR(NormalizeTileTargets(request.targets));
  const TargetList& targets = request.targets;
  if (targets.All().empty()) return Rejected("no target was given: name one, such as sm_90a (-t)");
  const bool plain = targets.cubins.size() == 1 && targets.ptx.empty();
  if (request.emit == kUnspecified) request.emit = plain ? kCubin : kFatbin;
  if (request.emit == kPtx && targets.All().size() == 1) {
    request.targets = {.cubins = targets.All()};
  } else if (request.emit != kFatbin && !plain) {
    return Rejected("only a fatbin holds several targets or added PTX; ", FormatName(request.emit),
                    " output cannot hold ", absl::StrJoin(targets.Names(), ", "));
  }

  for (const File& source : request.sources) {
    if (request.link) CUBINET_RETURN_IF_ERROR(CheckCanBeLinked(source));
  }
  return CheckCanGive(request);
}

absl::Status CheckMacros(const std::vector<std::string>& macros) {
  for (const std::string& macro : macros) {
    CUBINET_RETURN_IF_ERROR(CheckLine("the macro", macro, kMaxTextBytes));
    if (!absl::ascii_isalpha(macro[0]) && macro[0] != '_') {
      return Rejected("the macro '", macro, "' does not start with a name");
    }
    if (macro.back() == '\\') return Rejected("the macro '", macro, "' ends with a backslash");
  }
  return absl::OkStatus();
}

template <typename T>
void SortUnique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

absl::Status NormalizeFrontend(Options& options) {
  absl::AsciiStrToLower(&options.frontend);
  if (options.frontend == "auto") options.frontend.clear();
  const bool is_nvrtc = options.frontend == kNvrtcFrontEnd;
  if (!options.frontend.empty() && !is_nvrtc && !UsesNvcc(options))
    return Rejected("the front end '", options.frontend, "' is none of auto, nvrtc and nvcc");
  if (!options.nvcc.empty() && is_nvrtc)
    return Rejected("--nvcc-option cannot apply to --frontend nvrtc");
  CUBINET_ASSIGN_OR_RETURN(options.nvcc, NormalizeNvccOptions(options.nvcc));
  return absl::OkStatus();
}

absl::Status NormalizeOptions(Options& options) {
  if (!std::set<uint32_t>{11, 14, 17, 20}.contains(options.standard)) {
    return Rejected("C++ standard ", options.standard, " is not one of 11, 14, 17 and 20");
  }
  if (options.optimization > 3) {
    return Rejected("optimisation level ", options.optimization, " is not 0, 1, 2 or 3");
  }
  if (options.max_registers != 0 && (options.max_registers < 16 || options.max_registers > 255)) {
    return Rejected("a limit of ", options.max_registers, " registers is outside 16 to 255");
  }
  if (options.no_warnings && options.warnings_as_errors) {
    return Rejected("warnings cannot be both hidden (--no-warnings) and errors (--Werror)");
  }
  // Requests that mean the same must have one key, so a value that is the default is unset.
  if (options.flush_to_zero == options.fast_math) options.flush_to_zero.reset();
  if (options.precise_division == !options.fast_math) options.precise_division.reset();
  if (options.precise_sqrt == !options.fast_math) options.precise_sqrt.reset();
  CUBINET_RETURN_IF_ERROR(CheckMacros(options.defines));
  CUBINET_RETURN_IF_ERROR(CheckMacros(options.undefines));
  SortUnique(options.undefines);
  SortUnique(options.suppressed_diagnostics);
  SortUnique(options.error_diagnostics);
  const bool as_given = !Policy::Of(options).chooses_arguments;
  CUBINET_ASSIGN_OR_RETURN(options.ptxas, NormalizePtxasOptions(options.ptxas, as_given));
  return NormalizeFrontend(options);
}

absl::Status NormalizeHost(Request& request) {
  std::string& host = request.options.host;
  if (host.empty()) return absl::OkStatus();
  CUBINET_ASSIGN_OR_RETURN(host, ParseHost(host));
  if (host == kX86Host || !RowOf(InputOf(request)).is_for_one_host) host.clear();
  return absl::OkStatus();
}

absl::Status NormalizeOnlyKernel(Request& request) {
  Options& options = request.options;
  if (options.only_kernel.empty()) return absl::OkStatus();
  absl::StripAsciiWhitespace(&options.only_kernel);
  const bool ends_before_ptx = request.emit == Format::kLtoIr || request.emit == Format::kLlvm ||
                               request.emit == Format::kMlir;
  if (options.debug || options.relocatable || ends_before_ptx)
    return Rejected(
        "only_kernel cannot apply to debug code, code for linking, or IR: leave it out");
  return CheckLine("the kernel name", options.only_kernel, kMaxTextBytes);
}

absl::Status CheckAllApplies(const Request& request) {
  const Format input = InputOf(request);
  std::vector<absl::string_view> misplaced;
  for (const OptionRow& row : OptionTable()) {
    if (!row.AppliesTo(input) && row.IsSetIn(request.options)) misplaced.push_back(row.flag);
  }
  // No tool of NVIDIA's takes LLVM IR or MLIR, so there is none to stand in for.
  const OptionRow& verbatim = RowOf(&Options::verbatim);
  if (UsesLlvm(request) && verbatim.IsSetIn(request.options)) misplaced.push_back(verbatim.flag);
  if (input != Format::kCuda && !request.names.empty()) misplaced.emplace_back("--name");
  if (input != Format::kCuda && (!request.include_dirs.empty() || !request.headers.empty())) {
    misplaced.emplace_back("-I");
  }
  if (!misplaced.empty()) {
    return Rejected(absl::StrJoin(misplaced, ", "), " cannot apply to ",
                    request.link ? "linking" : FormatName(request.sources[0].format),
                    request.link ? "" : " input", ": leave it out");
  }
  if (request.options.compress && request.emit != Format::kFatbin) {
    return Rejected("--compress applies to a fatbin, and the output is ", FormatName(request.emit));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Request> Normalize(Request request) {
  CUBINET_RETURN_IF_ERROR(NormalizeFiles(request));
  if (InputOf(request) == Format::kNvrtcCall) return NormalizeNvrtcCall(std::move(request));
  CUBINET_RETURN_IF_ERROR(NormalizeOutput(request));
  CUBINET_RETURN_IF_ERROR(NormalizeOptions(request.options));
  // In LLVM IR and MLIR, fusing is the default only with fast math.
  if (request.options.fused_multiply_add == true &&
      (request.options.fast_math || !UsesLlvm(request)))
    request.options.fused_multiply_add.reset();
  CUBINET_RETURN_IF_ERROR(NormalizeHost(request));
  if (request.names.size() > kMaxNames) return Rejected("more than ", kMaxNames, " kernel names");
  for (std::string& name : request.names) {
    absl::StripAsciiWhitespace(&name);
    CUBINET_RETURN_IF_ERROR(CheckLine("the kernel name", name, kMaxTextBytes));
  }
  SortUnique(request.names);
  CUBINET_RETURN_IF_ERROR(NormalizeOnlyKernel(request));
  CUBINET_RETURN_IF_ERROR(CheckAllApplies(request));
  return request;
}

Request WithTrueDigests(Request request) {
  for (auto* files : {&request.sources, &request.headers}) {
    for (File& file : *files) {
      if (file.content) file.digest = Digest::Of(*file.content);
    }
  }
  return request;
}

bool MayUseNvcc(const Request& request) {
  return InputOf(request) == Format::kCuda && request.options.frontend != kNvrtcFrontEnd;
}

bool UsesLlvm(const Request& request) { return StagesFor(InputOf(request)).Has(Stage::kLlvm); }

}  // namespace cubinet
