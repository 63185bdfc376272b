#include <rapidcheck.h>
#include <unistd.h>

#include "client/bundle/reader.h"
#include "tests/client/bundle/sample_entries.h"
#include "tests/fuzz/fuzz_readers.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::HasSubstr;

// All its ids and code, or the first error.
absl::StatusOr<std::string> ReadWhole(const std::string& bytes) {
  const absl::StatusOr<Bundle> bundle = Bundle::View(bytes, "b");
  if (!bundle.ok()) return bundle.status();
  std::string all;
  absl::Status status = bundle->ForEach([&](const Entry& entry) {
    for (const Variant& variant : entry.variants) {
      const absl::StatusOr<std::string> code = bundle->ReadCode(variant);
      if (!code.ok()) return code.status();
      all += entry.id + *code;
    }
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return all;
}

TEST(Bundle, FindsWhatWasAddedAndNothingElse) {
  EXPECT_TRUE(rc::check([](const std::set<std::string>& ids, const std::string& other) {
    std::vector<Entry> entries;
    entries.reserve(ids.size());
    for (const std::string& id : ids)
      entries.push_back(SampleEntry(id, "80,90a+PTX", {{"op", id}}));
    const Bundle bundle = Unwrap(Bundle::Own(BundleOf(entries), "b"));
    for (const Entry& entry : entries) {
      const Entry found = Unwrap(bundle.Find(entry.id)).value();
      RC_ASSERT(found.tags == entry.tags && found.toolchain == entry.toolchain &&
                found.options == entry.options);
      for (size_t i = 0; i < entry.variants.size(); ++i) {
        RC_ASSERT(found.variants.at(i).kernel == entry.variants[i].kernel);
        RC_ASSERT(Unwrap(bundle.ReadCode(found.variants[i])) == *entry.variants[i].code);
      }
    }
    RC_ASSERT(Unwrap(bundle.Find(other)).has_value() == ids.contains(other));
  }));
}

TEST(Bundle, StoresEqualCodeOnce) {
  Entry twin = SampleEntry("a");
  twin.id = "b";
  twin.source = "other.cu";
  const Bundle bundle = Unwrap(Bundle::Own(BundleOf({SampleEntry("a"), twin}), "b"));
  EXPECT_EQ(Unwrap(bundle.Find("a"))->variants[0].frame.offset,
            Unwrap(bundle.Find("b"))->variants[0].frame.offset);
}

TEST(Bundle, NoFlippedBitOrCutChangesWhatIsRead) {
  const std::string bytes = BundleOf({SampleEntry("a", "80,90"), SampleEntry("b", "80,90")});
  const std::string whole = Unwrap(ReadWhole(bytes));
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] ^= 1 << bit % 8;
    EXPECT_EQ(ReadWhole(damaged).value_or(whole), whole) << bit;
    EXPECT_FALSE(ReadWhole(bytes.substr(0, bit / 8)).ok());
  }
}

TEST(Bundle, AnIndexThatWasMadeToMisleadIsAnError) {
  EXPECT_TRUE(rc::check([] {
    std::string changes(600, '\0');
    for (int i = *rc::gen::inRange(1, 6); i > 0; --i) {
      changes[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, changes.size()))] =
          *rc::gen::arbitrary<char>();
    }
    RC_ASSERT(ReadersAnswerSanely(changes));
  }));
}

TEST(Bundle, AFileThatIsCutWhileOpenIsAnError) {
  const ScratchFolder folder;
  const Bundle bundle = Unwrap(Bundle::Open(folder.Write("b", BundleOf({SampleEntry("a")}))));
  ASSERT_EQ(truncate(folder.Path("b").c_str(), 0), 0);
  EXPECT_THAT(ErrorOf(bundle.Find("a")), HasSubstr("cut short"));
}

TEST(Bundle, ANewerFormatIsNamed) {
  std::string bytes = BundleOf({SampleEntry("a")});
  bytes[kBundleMagic.size()] = 2;
  EXPECT_THAT(ErrorOf(ReadWhole(bytes)), HasSubstr("format 2 needs a newer Cubinet"));
}

}  // namespace
}  // namespace cubinet
