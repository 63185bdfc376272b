#include "cache/store.h"

#include <rapidcheck.h>

#include "base/compression.h"
#include "base/files.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::HasSubstr;

TEST(Store, KeepsWhatItIsGivenAcrossReopening) {
  const ScratchFolder folder;
  std::map<Digest, std::string> expected;
  auto store = Unwrap(Store::Open(folder.Path("data")));
  EXPECT_TRUE(rc::check([&](uint8_t key, const std::string& value) {
    const Digest digest = Digest::Of(std::to_string(key));
    store->PutRecord(digest, value);
    store->PutContent(Digest::Of(value), value);
    expected[digest] = value;
  }));
  store.reset();
  store = Unwrap(Store::Open(folder.Path("data")));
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
    const auto store = Unwrap(Store::Open(folder.Path("data")));
    store->PutRecord(first, "first");
    store->PutContent(second, "second");
  }
  {
    const auto database = Unwrap(Database::Open(folder.Path("data/db"), false));
    const std::string key(second.bytes());
    ASSERT_TRUE(
        database
            ->Write({{Table::kRecords, key, Unwrap(database->Get(Table::kRecords, first.bytes()))},
                     {Table::kContent, key, Unwrap(Compress("forged"))}})
            .ok());
  }
  const auto store = Unwrap(Store::Open(folder.Path("data")));
  EXPECT_EQ(store->GetRecord(second), std::nullopt);
  EXPECT_EQ(store->GetContent(second), std::nullopt);
  EXPECT_FALSE(store->HasContent(second));
  EXPECT_EQ(store->damaged_entries(), 2);
  store->PutContent(second, "second");
  EXPECT_EQ(store->GetContent(second), "second");
}

TEST(Store, LeavesANewerFormatUntouched) {
  const ScratchFolder folder;
  folder.Write("data/FORMAT", "cubinet-store 2\n");
  EXPECT_THAT(ErrorOf(Store::Open(folder.Path("data"))), HasSubstr("newer"));
  EXPECT_THAT(ListDirectory(folder.Path("data")), testing::ElementsAre("FORMAT"));
}

}  // namespace
}  // namespace cubinet
