#include "cache/store.h"

#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "cache/verified_objects.h"
#include "core/base/compression.h"
#include "core/base/files.h"
#include "core/base/replace_file.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::HasSubstr;

constexpr uint64_t kLimit = uint64_t{16} << 20;

// Does not compress.
std::string Noise(uint64_t seed, size_t size) {
  std::mt19937_64 random(seed);
  std::string bytes(size, 0);
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  return bytes;
}

Digest Put(Store& store, const std::string& content) {
  const Digest digest = Digest::Of(content);
  store.PutContent(digest, content);
  return digest;
}

TEST(Store, KeepsWhatItIsGivenAcrossReopening) {
  const ScratchFolder folder;
  std::map<Digest, std::string> expected;
  auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
  EXPECT_TRUE(rc::check([&](uint8_t key, const std::string& value) {
    const Digest digest = Digest::Of(std::to_string(key));
    store->PutRecord(digest, value);
    store->PutContent(Digest::Of(value), value);
    expected[digest] = value;
  }));
  store.reset();
  store = Unwrap(Store::Open(folder.Path("data"), kLimit));
  for (const auto& [key, value] : expected) {
    EXPECT_EQ(store->GetRecord(key), value);
    EXPECT_EQ(store->GetContent(Digest::Of(value)), value);
  }
  EXPECT_FALSE(store->HasContent(Digest::Of("never stored")));
}

TEST(Store, NeverServesValuesThatRocksDbTakesForWhole) {
  const ScratchFolder folder;
  const Digest first = Digest::Of("first");
  const Digest second = Digest::Of("second");
  {
    const auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
    store->PutRecord(first, "first");
    store->PutContent(second, "second");
  }
  {
    const auto database = Unwrap(Database::Open(folder.Path("data/db"), kLimit, false));
    const std::string key(second.bytes());
    const std::string record = Unwrap(database->Get("r" + std::string(first.bytes()))).value;
    ASSERT_TRUE(
        database->Write({{"r" + key, record}, {"c" + key, Unwrap(Compress("forged"))}}).ok());
  }
  const auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
  EXPECT_EQ(store->GetRecord(second), std::nullopt);
  EXPECT_EQ(store->GetContent(second), std::nullopt);
  EXPECT_FALSE(store->HasContent(second));
  EXPECT_EQ(store->damaged_entries(), 2);
  store->PutContent(second, "second");
  EXPECT_EQ(store->GetContent(second), "second");
}

TEST(Store, StaysNearItsLimitAndKeepsWhatIsUsed) {
  for (const size_t size : {3'000, 200'000}) {
    const ScratchFolder folder;
    const auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
    const Digest used = Put(*store, Noise(0, size));
    const Digest unused = Put(*store, Noise(1, size));
    uint64_t peak = 0;
    for (uint64_t i = 2, written = 0; written < 4 * kLimit; ++i, written += size) {
      Put(*store, Noise(i, size));
      if (i % (200'000 / size) != 0) continue;
      ASSERT_TRUE(store->GetContent(used));
      peak = std::max(peak, DiskUsage(folder.Path("data")));
    }
    EXPECT_LE(peak, kLimit * 5 / 4);
    EXPECT_GE(peak, kLimit * 3 / 4);
    EXPECT_FALSE(store->GetContent(unused));
    EXPECT_EQ(store->damaged_entries(), 0);
  }
}

TEST(Store, RepairsItselfWhicheverFileIsDamaged) {
  constexpr uint64_t kEntries = 60;
  const auto content = [](uint64_t i) { return Noise(i, i % 2 == 0 ? 100'000 : 500); };
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const ScratchFolder folder;
  const auto fill = [&](Store& store) {
    for (uint64_t i = 0; i < kEntries; ++i) Put(store, content(i));
    store.Settle();
  };
  fill(*Unwrap(Store::Open(folder.Path("data"), kLimit)));
  for (const std::string kind : {".blob", ".sst", "MANIFEST", "CURRENT", ".blob", ".sst"}) {
    SCOPED_TRACE(kind);
    std::vector<std::string> names = ListDirectory(folder.Path("data/db"));
    std::erase_if(names,
                  [&](const std::string& name) { return name.find(kind) == std::string::npos; });
    ASSERT_FALSE(names.empty());
    const std::string path = folder.Path("data/db/" + names[random() % names.size()]);
    std::string bytes = Unwrap(ReadFile(path));
    bytes[random() % (bytes.size() / 2)] ^= 0x10;
    ASSERT_TRUE(ReplaceFile(path, bytes).ok());

    auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
    store->Scrub([] { return true; });
    for (uint64_t i = 0; i < kEntries; ++i) {
      EXPECT_EQ(store->GetContent(Digest::Of(content(i))).value_or(content(i)), content(i));
    }
    fill(*store);
    EXPECT_EQ(store->Problem(), "");
    store.reset();
    store = Unwrap(Store::Open(folder.Path("data"), kLimit));
    store->Scrub([] { return true; });
    EXPECT_EQ(store->damaged_entries(), 0);
    for (uint64_t i = 0; i < kEntries; ++i) EXPECT_TRUE(store->GetContent(Digest::Of(content(i))));
  }
}

TEST(Store, LosesNoValueWhenItsListOfFilesIsLost) {
  constexpr uint64_t kEntries = 60;
  const ScratchFolder folder;
  auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
  for (uint64_t i = 0; i < kEntries; ++i) Put(*store, Noise(i, 100'000));
  store->Settle();
  store.reset();
  folder.Write("data/db/CURRENT", "damaged");
  // The second time shows that the repair has lasted.
  for (int opening = 0; opening < 2; ++opening) {
    store = Unwrap(Store::Open(folder.Path("data"), kLimit));
    store->Scrub([] { return true; });
    for (uint64_t i = 0; i < kEntries; ++i)
      EXPECT_TRUE(store->GetContent(Digest::Of(Noise(i, 100'000)))) << i;
    store.reset();
  }
}

TEST(Store, ARepairKeepsWhatOnlyTheLogHolds) {
  const ScratchFolder folder;
  auto store = Unwrap(Store::Open(folder.Path("data"), kLimit));
  const Digest key = Digest::Of("key");
  store->PutRecord(key, "earlier");
  Put(*store, Noise(1, 100'000));
  store->PutRecord(key, "later");
  store.reset();
  folder.Write("data/db/CURRENT", "damaged");
  store = Unwrap(Store::Open(folder.Path("data"), kLimit));
  EXPECT_TRUE(store->GetContent(Digest::Of(Noise(1, 100'000))));
  EXPECT_EQ(store->GetRecord(key), "later");
}

TEST(VerifiedObjects, TakesNoMemoryOnTheWordOfADamagedObject) {
  const ScratchFolder folder;
  MemoryBudget reading(1);
  VerifiedObjects objects(FolderObjects(folder.Path("")), {""}, reading);
  const std::string large(size_t{40} << 20, 'x');
  ASSERT_TRUE(objects.PutContent("content", Digest::Of(large), large).ok());
  EXPECT_EQ(Unwrap(objects.GetContent("content", Digest::Of(large))).size(), large.size());

  // With the budget taken, a read that believed the frame would wait for ever.
  const MemoryBudget::Lease all = reading.AwaitLease(1);
  folder.Write(VerifiedObjects::NameOf("content", Digest::Of("")), Unwrap(Compress(large)));
  EXPECT_TRUE(absl::IsDataLoss(objects.GetContent("content", Digest::Of("")).status()));
}

TEST(Store, LeavesANewerFormatUntouched) {
  const ScratchFolder folder;
  folder.Write("data/FORMAT", "cubinet-store 2\n");
  EXPECT_THAT(ErrorOf(Store::Open(folder.Path("data"), kLimit)), HasSubstr("newer"));
  EXPECT_THAT(ListDirectory(folder.Path("data")), testing::ElementsAre("FORMAT"));
}

}  // namespace
}  // namespace cubinet
