#include <iostream>
#include <memory>

#include "client/build/bundle_file.h"
#include "client/bundle/code_cache.h"
#include "client/bundle/reader.h"
#include "client/cli/commands/commands.h"
#include "client/cli/device_arguments.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/fetcher/fetcher.h"
#include "client/manifest/manifest_entries.h"
#include "client/manifest/record.h"
#include "client/stand_ins/replaced_tool.h"
#include "core/base/files.h"
#include "core/base/in_order.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

constexpr size_t kDownloadsAtOnce = 8;
// A mirror is far away, and its files are small.
constexpr size_t kMirrorDownloadsAtOnce = 64;

struct PrefetchArguments {
  // The file comes first, unless there is a release.
  std::vector<std::string> ids;
  std::string file;
  std::string release;
  std::string mirror;
  std::vector<std::string> trusted_keys;
  DeviceArguments device;
  bool allow_compile = false;
  bool share = false;
  ServerArguments server;
};

// One piece of code to bring into the cache.
struct Errand {
  std::string subject;
  std::function<absl::Status(Fetcher&)> run;
};

absl::Status CannotKeep(const Session& session) {
  return absl::UnavailableError("it cannot be written to " + session.settings().cache_dir +
                                ": that is full or read-only");
}

absl::Status PrefetchCall(Session& session, const std::string& folder, const std::string& path,
                          LookupDepth depth) {
  SourceCache sources;
  CUBINET_ASSIGN_OR_RETURN(StoredRequest stored, ReadRecordedRequest(folder, path, sources));
  CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(stored.id));
  CUBINET_ASSIGN_OR_RETURN(const Request request, Normalize(std::move(stored.request)));
  const ReplacedTool tool{.digest = digest};
  const Result result = CompileWith(session, tool, request, depth);
  CUBINET_RETURN_IF_ERROR(result.artifact.status());
  const Digest key = CallKey(tool, request);
  session.cache().PutCall(key, result);
  return session.cache().GetCall(key) ? absl::OkStatus() : CannotKeep(session);
}

absl::Status PrefetchEntry(Session& session, const std::string& path) {
  CUBINET_ASSIGN_OR_RETURN(const OpaqueName name, ReadRecordedEntry(path));
  CUBINET_ASSIGN_OR_RETURN(const std::string content, session.server().GetEntry(name));
  session.cache().PutEntry(name.RecordKey(), content);
  return session.cache().GetEntry(name.RecordKey()) == content ? absl::OkStatus()
                                                               : CannotKeep(session);
}

// Turns what was asked for into errands. What cannot be had is an errand that fails.
class Errands {
 public:
  Errands(const PrefetchArguments& arguments, std::optional<Device> device)
      : arguments_(arguments), device_(device) {}

  // The argument must outlive the errands.
  absl::Status AddFrom(const Bundle& bundle) {
    const auto add = [&](const Entry& entry) {
      Add(bundle, entry);
      return absl::OkStatus();
    };
    if (arguments_.ids.empty()) return bundle.ForEach(add);
    for (const std::string& id : arguments_.ids) {
      CUBINET_ASSIGN_OR_RETURN(const std::optional<Entry> entry, bundle.Find(id));
      entry ? Add(bundle, *entry) : AddUnknown(id);
    }
    return absl::OkStatus();
  }

  void AddFrom(const Manifest& manifest) {
    for (const std::string& id : arguments_.ids) {
      const ManifestKernel* kernel = manifest.Find(id);
      kernel != nullptr ? Add(*kernel) : AddUnknown(id);
    }
    if (!arguments_.ids.empty()) return;
    for (const ManifestKernel& kernel : manifest.kernels) Add(kernel);
  }

  // What a program under `cubinet exec` has used, beside the record's kernels.
  void AddUsesOfRecord(const std::string& folder) {
    const LookupDepth depth =
        arguments_.allow_compile ? LookupDepth::kCompiler : LookupDepth::kServerCache;
    for (const std::string part : {"calls", "entries"}) {
      for (const std::string& name : ListDirectory(JoinPath(folder, part))) {
        if (name.starts_with('.')) continue;
        const std::string path = absl::StrCat(folder, "/", part, "/", name);
        errands_.push_back({path, [=](Fetcher& fetcher) {
                              return part == "calls"
                                         ? PrefetchCall(fetcher.session(), folder, path, depth)
                                         : PrefetchEntry(fetcher.session(), path);
                            }});
      }
    }
  }

  int Run(Fetcher& fetcher) const {
    fetcher.session().server().EndPause();
    int exit_status = kExitDone;
    size_t done = 0;
    const auto run = [&](size_t index) { return errands_[index].run(fetcher); };
    const bool is_from_mirror = fetcher.downloader().has_mirrors() && !wanted_.empty();
    ProduceInOrder(
        errands_.size(), is_from_mirror ? kMirrorDownloadsAtOnce : kDownloadsAtOnce, run,
        [&](size_t index, const absl::Status& status) {
          done += status.ok() ? 1 : 0;
          const auto fail =
              absl::IsNotFound(status) || absl::IsFailedPrecondition(status) ? FailInput : Fail;
          if (!status.ok())
            exit_status = std::max(exit_status, fail(WithContext(status, errands_[index].subject)));
          return true;
        });
    std::cerr << absl::StrCat(done, " of ", errands_.size(), " are in ",
                              fetcher.session().settings().cache_dir, "\n");
    const absl::Status shared =
        arguments_.share ? fetcher.session().cache().Share() : absl::OkStatus();
    if (!shared.ok()) exit_status = std::max(exit_status, Fail(shared));
    return exit_status;
  }

 private:
  void AddFailure(const std::string& id, absl::string_view reason) {
    errands_.push_back({id, [error = Rejected(reason)](Fetcher&) { return error; }});
  }
  void AddUnknown(const std::string& id) {
    AddFailure(id, arguments_.file + " has no such kernel");
  }

  // A cache write that fails is otherwise forgotten.
  static absl::Status CheckKept(Fetcher& fetcher, const Digest& digest) {
    const std::string& folder = fetcher.session().settings().cache_dir;
    return ReadCachedCode(folder, digest).ok() ? absl::OkStatus() : CannotKeep(fetcher.session());
  }

  void Add(const Bundle& bundle, const Entry& entry) {
    const Variant* only = nullptr;
    if (device_) {
      const auto chosen = ChooseVariant(entry, *device_, arguments_.device.allow_ptx);
      if (!chosen.ok()) return AddFailure(entry.id, chosen.status().message());
      only = *chosen;
    }
    for (const Variant& variant : entry.variants) {
      if ((only != nullptr && only != &variant) || !wanted_.insert(variant.digest).second) continue;
      errands_.push_back(
          {entry.id + " for " + variant.TargetName(), [&bundle, variant](Fetcher& fetcher) {
             absl::StatusOr<std::string> code = bundle.ReadCode(variant);
             if (code.ok()) fetcher.session().cache().PutCode(variant.digest, *code);
             if (!code.ok())
               CUBINET_RETURN_IF_ERROR(
                   fetcher.downloader().Code(variant.digest, variant.key).status());
             return CheckKept(fetcher, variant.digest);
           }});
    }
  }

  void Add(const ManifestKernel& kernel) {
    if (device_) {
      errands_.push_back({kernel.id, [this, &kernel](Fetcher& fetcher) {
                            const auto entries =
                                fetcher.FetchEntries(kernel, "", *device_,
                                                     arguments_.device.allow_ptx, /*refresh=*/true);
                            return entries.ok()
                                       ? CheckKept(fetcher, entries->front().variants[0].digest)
                                       : entries.status();
                          }});
      return;
    }
    for (const std::string& target : kernel.targets.Names()) {
      errands_.push_back({kernel.id + " for " + target, [&kernel, target](Fetcher& fetcher) {
                            const Result result =
                                fetcher.FetchResult(kernel, target, /*refresh=*/true);
                            return result.artifact.ok()
                                       ? CheckKept(fetcher, result.artifact->digest)
                                       : result.artifact.status();
                          }});
    }
  }

  const PrefetchArguments& arguments_;
  const std::optional<Device> device_;
  std::vector<Errand> errands_;
  // All kernels of a source share their code.
  std::set<Digest> wanted_;
};

absl::StatusOr<Bundle> FetchRelease(Fetcher& fetcher, const ReleaseName& name,
                                    const std::vector<PublicKey>& trusted) {
  fetcher.session().server().EndPause();
  // Only a server's releases can be removed, so only a server is always asked.
  const bool refresh = !fetcher.downloader().has_mirrors();
  absl::StatusOr<std::string> index = fetcher.downloader().Index(name, refresh, trusted);
  if (!index.ok()) return WithContext(index.status(), "release " + name.Text());
  return Bundle::Own(*std::move(index), name.Text());
}

int PrefetchBundle(const FetcherSettings& settings, const PrefetchArguments& arguments,
                   Errands& errands) {
  const absl::StatusOr<std::vector<PublicKey>> trusted = ReadPublicKeys(arguments.trusted_keys);
  if (!trusted.ok()) return FailInput(trusted.status());
  Fetcher fetcher(settings, {});
  if (!fetcher.downloader().status().ok())
    return FailUsage(fetcher.downloader().status().message());
  absl::StatusOr<Bundle> bundle;
  if (arguments.release.empty()) {
    bundle = Bundle::Open(arguments.file);
    const absl::Status trust =
        bundle.ok() && !trusted->empty() ? bundle->CheckSignedBy(*trusted, "") : bundle.status();
    if (!trust.ok()) return FailInput(trust);
  } else {
    const absl::StatusOr<ReleaseName> name = ReleaseName::Parse(arguments.release);
    if (!name.ok()) return FailUsage(name.status().message());
    bundle = FetchRelease(fetcher, *name, *trusted);
    const absl::Status& status = bundle.status();
    if (absl::IsNotFound(status) || (absl::IsUnauthenticated(status) && !trusted->empty()))
      return FailInput(status);
    if (!status.ok()) return Fail(status);
  }
  const absl::Status read = errands.AddFrom(*bundle);
  return read.ok() ? errands.Run(fetcher) : FailInput(read);
}

int Prefetch(PrefetchArguments& arguments) {
  if (arguments.release.empty() && arguments.ids.empty())
    return FailUsage("name a bundle, a manifest or a --release");
  arguments.file = arguments.release.empty() ? arguments.ids[0] : arguments.release;
  if (arguments.release.empty()) arguments.ids.erase(arguments.ids.begin());
  absl::StatusOr<ClientSettings> client = arguments.server.Settings(Priority::kBatch);
  if (!client.ok()) return FailUsage(client.status().message());
  // It must not evict what it has just fetched.
  client->cache_bytes = 0;
  const auto device = arguments.device.Resolve(/*or_present=*/false);
  if (!device.ok()) return FailUsage(device.status().message());
  const FetcherSettings settings{
      .client = *client, .allow_compile = arguments.allow_compile, .mirror = arguments.mirror};
  Errands errands(arguments, *device);

  const bool is_bundle = !arguments.release.empty() || Bundle::IsAt(arguments.file);
  if (is_bundle && arguments.allow_compile)
    return FailUsage("--allow-compile needs a manifest: a bundle has no sources");
  if (is_bundle) return PrefetchBundle(settings, arguments, errands);
  if (!arguments.trusted_keys.empty() || !arguments.mirror.empty())
    return FailUsage("--trust and --mirror are for an index or a release");
  const bool is_record = IsDirectory(JoinPath(arguments.file, "calls"));
  if (is_record && arguments.ids.empty()) errands.AddUsesOfRecord(arguments.file);
  const bool has_no_kernels =
      is_record && ListDirectory(JoinPath(arguments.file, "requests")).empty();
  absl::StatusOr<Manifest> manifest = has_no_kernels ? Manifest() : ReadManifest(arguments.file);
  if (!manifest.ok()) return FailInput(manifest.status());
  Fetcher fetcher(settings, *std::move(manifest));
  errands.AddFrom(fetcher.manifest());
  return errands.Run(fetcher);
}

}  // namespace

void AddPrefetchCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("prefetch", "Fill the client cache, for an image or an air gap");
  const auto arguments = std::make_shared<PrefetchArguments>();
  command.Option(
      "[FILE_AND_IDS]", "", arguments->ids,
      "An index from `build --index-only`, a manifest or a record; then some of its kernels (all)");
  command.Option("--release", "NAME", arguments->release, "A release, in place of the file");
  command.NonEmptyOption("--mirror", "URL,...", arguments->mirror,
                         "Ask these first (CUBINET_MIRROR)");
  command.Option("--trust", "KEY", arguments->trusted_keys,
                 "Fail unless one of these public keys signed it");
  arguments->device.AddTo(command, "any: all targets");
  command.Flag("--allow-compile", arguments->allow_compile,
               "Let the server compile what a manifest lacks");
  command.Flag("--share", arguments->share, "Let other users read the cache, as an image needs");
  arguments->server.AddTo(command);
  command.Examples(R"(
  CUBINET_CACHE_DIR=/opt/kernels cubinet prefetch index.bundle --device 9.0 --share
  CUBINET_CACHE_DIR=/opt/kernels cubinet prefetch record/ --share     all that a run has used
  cubinet prefetch --release ops-1.4.0 rms_norm_float_128
  cubinet prefetch --release ops-1.4.0 --mirror https://example.com/ops --trust ops.pub --device here
  cubinet prefetch kernels.toml --allow-compile)");
  command.Action([arguments] { return Prefetch(*arguments); });
}

}  // namespace cubinet
