#include "client/runtime/loader.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "client/bundle/code_cache.h"
#include "client/runtime/status_codes.h"
#include "core/base/environment.h"
#include "core/base/status.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

struct PendingFetch : cubinet_fetch {
  std::string* answer;
};

// Of the reasons for one miss, that which says most about the remedy gives the status.
int Rank(const absl::Status& reason) {
  if (absl::IsNotFound(reason)) return 0;
  return absl::IsFailedPrecondition(reason) ? 1 : 2;
}

}  // namespace

// One look for one kernel, through the places in their order.
class Loader::Search {
 public:
  Search(Loader& loader, const std::string& id, const Device& device)
      : loader_(loader), id_(id), device_(device) {}

  absl::StatusOr<FoundKernel> Run() {
    for (const auto& kernel_file : loader_.KernelFiles()) {
      if (LookIn(*kernel_file)) return Found();
    }
    // A bundle may list a variant without its code, or with damaged code. Its digest then finds
    // the code elsewhere.
    if (chosen_) {
      const std::string place = "the client cache in " + loader_.cache_dir_;
      if (TakeCode(ReadCachedCode(loader_.cache_dir_, chosen_->digest), place)) return Found();
    }
    if (loader_.fetcher_.fetch == nullptr)
      return Miss("\n  no server was asked: the loader has no fetcher");
    if (chosen_ && TakeCode(Fetch(&*chosen_), "")) return Found();
    if (LookInFetchedBundle()) return Found();
    return Miss("");
  }

 private:
  // Each of these says whether the chosen variant has its code now.
  bool LookIn(const KernelFile& kernel_file) {
    if (!kernel_file.left_out().empty())
      Fail(kernel_file.name(),
           absl::NotFoundError("it cannot be loaded from " + kernel_file.left_out()));
    const absl::StatusOr<std::optional<Entry>> entry = kernel_file.Find(id_);
    if (!entry.ok()) return Fail("", entry.status());
    if (!*entry) {
      const std::string nearest = kernel_file.NearestId(id_);
      return Fail(kernel_file.name(),
                  absl::NotFoundError(absl::StrCat(
                      "no such kernel", nearest.empty() ? "" : "; the nearest is ", nearest)));
    }
    const auto best = ChooseVariant(**entry, device_, loader_.options_.allow_ptx != 0);
    if (!best.ok()) return Fail(kernel_file.name(), best.status());
    if (!chosen_) {
      chosen_ = **best;
      tags_ = (*entry)->tags;
    }
    if (chosen_->digest != (*best)->digest)
      return Fail(kernel_file.name(), absl::NotFoundError("it has other code under that id"));

    static std::atomic<bool> warned = false;
    if (const std::string& host = (*entry)->host;
        !host.empty() && host != kThisHost && !warned.exchange(true)) {
      loader_.Warn(absl::StrCat(kernel_file.name(), " was built for the host ", host,
                                "; build it with --host ", kThisHost));
    }
    if (!chosen_->code) chosen_->code = loader_.CodeInMemory(chosen_->digest);
    if (chosen_->code) return true;
    return TakeCode(kernel_file.ReadCode(**best), "");
  }

  bool LookInFetchedBundle() {
    // What came for another driver may do, and a child of fork() cannot ask the server.
    if (const auto earlier = loader_.Fetched(id_, device_.capability); earlier && LookIn(*earlier))
      return true;
    absl::StatusOr<std::string> bytes = Fetch(nullptr);
    if (!bytes.ok()) return Fail("", bytes.status());
    absl::StatusOr<KernelFile> fetched = KernelFile::Own(*std::move(bytes), "what was fetched");
    if (!fetched.ok()) return Fail("", fetched.status());
    const auto kernel_file = std::make_shared<const KernelFile>(*std::move(fetched));
    {
      const MutexLock lock(loader_.mutex_);
      if (const absl::Status trust = loader_.CheckTrusted(*kernel_file, ""); !trust.ok())
        return Fail("", trust);
      loader_.fetched_[{id_, device_.capability}] = kernel_file;
    }
    return LookIn(*kernel_file);
  }

  absl::StatusOr<std::string> Fetch(const Variant* listed) const {
    const std::string digest = listed != nullptr ? listed->digest.Hex() : "";
    const std::string key = listed != nullptr ? listed->key.Hex() : "";
    CUBINET_ASSIGN_OR_RETURN(std::string answer,
                             loader_.Ask({.id = id_.c_str(),
                                          .device = {device_.capability, device_.driver_cuda},
                                          .allow_ptx = loader_.options_.allow_ptx,
                                          .digest = listed != nullptr ? digest.c_str() : nullptr,
                                          .key = listed != nullptr ? key.c_str() : nullptr}));
    if (listed != nullptr && Digest::Of(answer) != listed->digest) {
      return absl::DataLossError("the fetched code does not match its digest");
    }
    return answer;
  }

  bool TakeCode(absl::StatusOr<std::string> code, const std::string& place) {
    if (!code.ok()) return Fail(place, code.status());
    chosen_->code = std::make_shared<const std::string>(*std::move(code));
    return true;
  }

  // Keeps the reason for the message of a miss, and gives false. `place` is empty if the reason
  // names it.
  bool Fail(const std::string& place, const absl::Status& reason) {
    if (!reason.message().empty())
      reasons_.push_back(place.empty() ? reason : WithContext(reason, place));
    return false;
  }

  absl::StatusOr<FoundKernel> Found() const {
    for (const absl::Status& reason : reasons_) {
      if (!absl::IsDataLoss(reason)) continue;
      loader_.Warn(absl::StrCat("kernel ", id_, " was found elsewhere, but ", reason.message()));
    }
    return FoundKernel{*chosen_, tags_};
  }

  absl::Status Miss(absl::string_view last_line) const {
    std::string message = absl::StrCat("no code for sm_", device_.capability, " was found. Tried:");
    absl::Status best_reason = absl::NotFoundError("");
    if (reasons_.empty()) message += "\n  nothing: no bundle was added";
    for (const absl::Status& reason : reasons_) {
      absl::StrAppend(&message, "\n  ", reason.message());
      if (Rank(reason) > Rank(best_reason)) best_reason = reason;
    }
    return {best_reason.code(), absl::StrCat(message, last_line)};
  }

  Loader& loader_;
  const std::string& id_;
  const Device device_;
  // By the first place that lists a suitable one. Later places may supply only that very code.
  std::optional<Variant> chosen_;
  Tags tags_;
  std::vector<absl::Status> reasons_;
};

Loader::Loader(const cubinet_loader_options& options)
    : options_(options),
      fetcher_(options.fetcher != nullptr && options.fetcher->struct_size >= sizeof fetcher_
                   ? *options.fetcher
                   : cubinet_fetcher{}),
      cache_dir_(options.cache_dir != nullptr && *options.cache_dir != '\0'
                     ? options.cache_dir
                     : DefaultCacheDirectory()) {}

Loader::~Loader() {
  if (fetcher_.destroy != nullptr) fetcher_.destroy(fetcher_.user);
}

absl::StatusOr<std::string> Loader::Ask(cubinet_fetch question) const {
  question.struct_size = sizeof question;
  question.reply = [](const cubinet_fetch* fetch, const void* bytes, size_t size) {
    static_cast<const PendingFetch*>(fetch)->answer->assign(static_cast<const char*>(bytes), size);
  };
  std::string answer;
  const PendingFetch fetch{question, &answer};
  const cubinet_status status = fetcher_.fetch(fetcher_.user, &fetch);
  if (status != CUBINET_OK) return absl::Status(FromRuntimeCode(status), answer);
  return answer;
}

absl::Status Loader::Trust(absl::string_view public_keys) {
  const MutexLock lock(mutex_);
  // Checking begins before the keys are parsed, so that bad keys leave a loader that trusts nothing
  // rather than everything.
  if (!trusted_) {
    trusted_.emplace();
    const bool late = !files_.empty() || !resolved_.empty();
    files_.clear();
    resolved_.clear();
    fetched_.clear();
    if (late)
      return Rejected("keys must be trusted before anything is added; what was added is dropped");
  }
  CUBINET_ASSIGN_OR_RETURN(const std::vector<PublicKey> keys, ParsePublicKeys(public_keys));
  trusted_->insert(trusted_->end(), keys.begin(), keys.end());
  return absl::OkStatus();
}

absl::Status Loader::CheckTrusted(const KernelFile& kernel_file, const std::string& release) const {
  if (!trusted_) return absl::OkStatus();
  if (kernel_file.bundle() != nullptr)
    return kernel_file.bundle()->CheckSignedBy(*trusted_, release);
  return absl::UnauthenticatedError(kernel_file.name() +
                                    ": it is no bundle, and only a bundle can be signed");
}

absl::Status Loader::Add(KernelFile kernel_file, const std::string& release) {
  const MutexLock lock(mutex_);
  CUBINET_RETURN_IF_ERROR(CheckTrusted(kernel_file, release));
  files_.push_back(std::make_shared<const KernelFile>(std::move(kernel_file)));
  return absl::OkStatus();
}

std::string Loader::TrustedKeysAsPem() const {
  const MutexLock lock(mutex_);
  std::string pem;
  if (!trusted_) return pem;
  for (const PublicKey& key : *trusted_) pem += key.Pem();
  return pem;
}

absl::Status Loader::AddRelease(absl::string_view name) {
  CUBINET_ASSIGN_OR_RETURN(const ReleaseName parsed, ReleaseName::Parse(name));
  const std::string text = parsed.Text();
  const bool can_ask = fetcher_.fetch != nullptr;
  const std::string keys = TrustedKeysAsPem();
  const auto add = [&](int32_t refresh) -> absl::Status {
    absl::StatusOr<std::string> index = can_ask ? Ask({.id = "",
                                                       .refresh = refresh,
                                                       .release = text.c_str(),
                                                       .trusted_keys = keys.c_str()})
                                                : ReadCachedRelease(cache_dir_, kAnyServer, parsed);
    if (!index.ok()) return WithContext(index.status(), "release " + text);
    CUBINET_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Own(*std::move(index), "release " + text));
    return Add(KernelFile(std::move(bundle)), text);
  };
  absl::Status status = add(/*refresh=*/0);
  if (!can_ask || !absl::IsUnauthenticated(status)) return status;
  // The index may have come from the client cache, and the release may have been signed since.
  const absl::Status refreshed = add(/*refresh=*/1);
  return refreshed.ok() ? refreshed : status;
}

std::vector<std::shared_ptr<const KernelFile>> Loader::KernelFiles() const {
  const MutexLock lock(mutex_);
  return files_;
}

std::shared_ptr<const KernelFile> Loader::Fetched(const std::string& id, int capability) const {
  const MutexLock lock(mutex_);
  const auto kernel_file = fetched_.find({id, capability});
  return kernel_file == fetched_.end() ? nullptr : kernel_file->second;
}

Loader::Code Loader::CodeInMemory(const Digest& digest) const {
  const MutexLock lock(mutex_);
  const auto code = code_.find(digest);
  return code == code_.end() ? nullptr : code->second;
}

absl::StatusOr<FoundKernel> Loader::Resolve(const std::string& id, const Device& device) {
  const std::tuple key(id, device.capability, device.driver_cuda);
  while (true) {
    bool was_checking = false;
    {
      const MutexLock lock(mutex_);
      if (const auto known = resolved_.find(key); known != resolved_.end()) return known->second;
      was_checking = trusted_.has_value();
    }
    // The search may ask a server, so it runs without the lock.
    CUBINET_ASSIGN_OR_RETURN(FoundKernel found, Search(*this, id, device).Run());
    const MutexLock lock(mutex_);
    // If the first Trust() came in between, it has dropped the file in which this was found.
    if (trusted_.has_value() != was_checking) continue;
    // Another thread may have been faster. Its code and its answer then hold for all.
    Variant& variant = found.variant;
    code_.emplace(variant.digest, variant.code);
    variant.code = code_[variant.digest];
    const auto resolved = resolved_.emplace(key, std::move(found)).first;
    return resolved->second;
  }
}

absl::StatusOr<std::vector<Candidate>> Loader::Discover(const Tags& tags,
                                                        const Device& device) const {
  const Query query{tags, device, options_.allow_ptx != 0};
  std::vector<Candidate> candidates;
  // An id stands for the first of its entries that has code for the device, as in Resolve.
  std::map<std::string, size_t> index_by_id;
  std::set<std::string> decided;
  for (const auto& kernel_file : KernelFiles()) {
    CUBINET_RETURN_IF_ERROR(kernel_file->ForEach([&](const Entry& entry) {
      if (decided.contains(entry.id)) return absl::OkStatus();
      const auto [place, is_new] = index_by_id.emplace(entry.id, candidates.size());
      if (is_new) candidates.emplace_back();
      candidates[place->second] = Judge(entry, query);
      if (ChooseVariant(entry, device, query.allow_ptx).ok()) decided.insert(entry.id);
      return absl::OkStatus();
    }));
  }
  SortBestFirst(candidates);
  return candidates;
}

void Loader::Warn(const std::string& message) const {
  if (options_.warn != nullptr) return options_.warn(options_.warn_user, message.c_str());
  WriteAll(STDERR_FILENO, absl::StrCat("cubinet: warning: ", message, "\n")).IgnoreError();
}

}  // namespace cubinet
