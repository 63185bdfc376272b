#include <iostream>
#include <memory>

#include "client/build/bundle_file.h"
#include "client/build/progress.h"
#include "client/cli/commands/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/manifest/compile_kernel.h"
#include "client/manifest/manifest_entries.h"
#include "core/base/in_order.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct VerifyArguments {
  std::string file;
  std::string manifest;
  std::vector<std::string> keys;
  std::string release;
  bool rebuild = false;
  TaskOptions options;
  ServerArguments server;
};

// One piece of code, as a bundle lists it.
struct Claim {
  // Without its variants.
  Entry entry;
  Variant variant;
};

const ManifestKernel* KernelOf(const Manifest& manifest, const Claim& claim) {
  return manifest.kernels[0].id.empty() ? manifest.kernels.data() : manifest.Find(claim.entry.id);
}

absl::Status CheckNoneLacks(const Manifest& manifest, const Bundle& bundle) {
  if (manifest.kernels.empty()) return absl::OkStatus();
  std::set<const ManifestKernel*> present;
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](Entry entry) {
    present.insert(KernelOf(manifest, {std::move(entry)}));
    return absl::OkStatus();
  }));
  for (const ManifestKernel& kernel : manifest.kernels) {
    if (!present.contains(&kernel))
      return Rejected(bundle.name(), " lacks ", kernel.id, " of ", manifest.path);
  }
  return absl::OkStatus();
}

Result Rebuild(Session& session, const Manifest* manifest, const Claim& claim) {
  if (manifest == nullptr) {
    const absl::StatusOr<Request> request = session.server().GetRequest(claim.variant.key);
    Result result = request.ok() ? session.Compile(*request, LookupDepth::kRebuild)
                                 : Result{.artifact = request.status()};
    if (absl::IsNotFound(result.artifact.status()))
      result.artifact = Rejected("the server does not have its sources; give them with --manifest");
    return result;
  }
  const ManifestKernel* found = KernelOf(*manifest, claim);
  if (found == nullptr) return {.artifact = Rejected(manifest->path, " has no such kernel")};
  ManifestKernel kernel = *found;
  kernel.task.toolchain = claim.entry.toolchain.digest.Hex();
  kernel.task.options.host = claim.entry.host;
  return CompileKernel(session, kernel, claim.variant.TargetName(), LookupDepth::kRebuild);
}

absl::Status CheckRebuild(Session& session, const Manifest* manifest, const Claim& claim) {
  const Result result = Rebuild(session, manifest, claim);
  CUBINET_RETURN_IF_ERROR(result.artifact.status());
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                           manifest != nullptr
                               ? EntriesOf(*KernelOf(*manifest, claim), {result}, {})
                               : EntriesOf({result}));
  for (const Entry& entry : entries) {
    for (const Variant& variant : entry.variants) {
      if (variant.digest != claim.variant.digest) continue;
      const KernelInfo& claimed = claim.variant.kernel;
      if (variant.kernel.symbol == claimed.symbol &&
          variant.kernel.dynamic_shared_bytes == claimed.dynamic_shared_bytes)
        return absl::OkStatus();
      if (&entry == &entries.back())
        return Rejected(
            "a rebuild gives the same code, but another kernel or dynamic shared memory");
    }
  }
  return Rejected("a rebuild gives other bytes than ", claim.variant.digest.Hex().substr(0, 12));
}

int RebuildAll(Session& session, const Manifest* manifest, const std::vector<Claim>& claims) {
  int exit_status = kExitDone;
  size_t same = 0;
  Progress progress(claims.size());
  ProduceInOrder(
      claims.size(), BatchSettings().jobs,
      [&](size_t index) { return CheckRebuild(session, manifest, claims[index]); },
      [&](size_t index, const absl::Status& status) {
        progress.Count(true, !status.ok());
        same += status.ok() ? 1 : 0;
        if (status.ok()) return true;
        progress.Clear();
        exit_status = std::max(exit_status,
                               Fail(WithContext(status, claims[index].entry.id + " for " +
                                                            claims[index].variant.TargetName())));
        return !absl::IsUnavailable(status);
      });
  progress.Clear();
  std::cout << same << " of " << Count(claims.size(), "rebuild") << " gave the same bytes\n";
  return exit_status;
}

// Reads all its code. Kernels that share a request and its code are one claim.
absl::StatusOr<std::vector<Claim>> CheckWhole(const Bundle& bundle) {
  CUBINET_RETURN_IF_ERROR(bundle.CheckFitForRelease());
  std::vector<Claim> claims;
  std::set<std::pair<Digest, Digest>> seen;
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](Entry entry) {
    for (Variant& variant : std::exchange(entry.variants, {})) {
      if (seen.emplace(variant.key, variant.digest).second)
        claims.push_back({entry, std::move(variant)});
    }
    return absl::OkStatus();
  }));
  std::cout << bundle.name() << " is whole: " << Count(bundle.entry_count(), "kernel") << "\n";
  return claims;
}

absl::Status CheckSigners(const Bundle& bundle, const VerifyArguments& arguments) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<PublicKey> trusted, ReadPublicKeys(arguments.keys));
  if (!trusted.empty()) CUBINET_RETURN_IF_ERROR(bundle.CheckSignedBy(trusted, arguments.release));
  for (const Signature& signature : ParseSignatures(bundle.signatures())) {
    const absl::Status holds =
        CheckSignatures({signature}, bundle.digest(), {signature.signer}, "");
    if (!holds.ok()) return WithContext(holds, bundle.name());
    const std::string release = signature.release.value_or("");
    const bool is_trusted = std::ranges::count(trusted, signature.signer) != 0;
    std::cout << "signed by " << signature.signer.Fingerprint()
              << (is_trusted ? ", which is trusted" : ", which no --trust names")
              << (release.empty() ? "" : ", as " + release) << "\n";
  }
  return absl::OkStatus();
}

int Verify(VerifyArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings(Priority::kBatch);
  absl::Status usage = settings.ok() ? arguments.options.Resolve() : settings.status();
  usage.Update(ResolveRelease(arguments.release));
  if (!usage.ok()) return FailUsage(usage.message());
  if (!arguments.release.empty() && arguments.keys.empty())
    return FailUsage("--release needs --trust");
  const bool is_source = IsSourceOrManifest(arguments.file, /*compile_ptx=*/true);
  if (is_source && (!arguments.manifest.empty() || !arguments.keys.empty()))
    return FailUsage("--manifest and --trust are for a bundle");
  if (is_source) arguments.manifest = arguments.file;
  if (!arguments.manifest.empty() && !arguments.rebuild)
    return FailUsage("a manifest or source is checked by compiling it again: add --rebuild");

  Session session(*settings, {.is_build = true});
  const absl::StatusOr<Manifest> manifest =
      arguments.manifest.empty()
          ? Manifest()
          : ManifestOf(arguments.manifest, arguments.options, arguments.options.task.toolchain);
  if (!manifest.ok()) return FailInput(manifest.status());
  const Built built = is_source ? BuildInMemory(session, *manifest, {.check_rules = false})
                                : Built{.kernel_file = KernelFile::Open(arguments.file)};
  if (!built.end.gravest_failure.ok()) return ExitStatusOf(built.end.gravest_failure);
  if (!built.kernel_file.ok()) return FailInput(built.kernel_file.status());
  const Bundle* bundle = built.kernel_file->bundle();
  if (bundle == nullptr)
    return Fail(
        Rejected(arguments.file,
                 " does not say what it was made from; give a bundle, a manifest or a source"));

  if (const absl::Status signers = CheckSigners(*bundle, arguments); !signers.ok())
    return FailInput(signers);
  const absl::StatusOr<std::vector<Claim>> claims = CheckWhole(*bundle);
  if (!claims.ok()) return FailInput(claims.status());
  if (const absl::Status all = CheckNoneLacks(*manifest, *bundle); !all.ok()) return FailInput(all);
  return arguments.rebuild
             ? RebuildAll(session, arguments.manifest.empty() ? nullptr : &*manifest, *claims)
             : kExitDone;
}

}  // namespace

void AddVerifyCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("verify", "Check a bundle's content and signatures, or compile it again");
  const auto arguments = std::make_shared<VerifyArguments>();
  command.Option(
      "FILE", "", arguments->file,
      "A bundle; or, with --rebuild, a manifest or source, to check what is cached for it");
  command.Option("--trust", "KEY", arguments->keys,
                 "Fail unless one of these public keys signed it");
  command.NonEmptyOption("--release", "NAME", arguments->release, "... and under this name");
  command.Flag("--rebuild", arguments->rebuild,
               "Compile again, past every cache, and compare the bytes");
  command.NonEmptyOption("--manifest", "FILE", arguments->manifest,
                         "Rebuild a bundle from these sources (those that the server kept)");
  command.Option("--toolchain", "NAME", arguments->options.task.toolchain,
                 "For a manifest or source; a bundle names its own");
  arguments->options.AddInputOptions(command, "For a manifest or source");
  arguments->options.AddCudaOptions(command);
  arguments->options.AddCodeOptions(command);
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet verify kernels.bundle --trust release.pub
  cubinet verify kernels.bundle --rebuild --manifest kernels.toml)");
  command.Action([arguments] { return Verify(*arguments); });
}

}  // namespace cubinet
