#include <atomic>
#include <thread>

#include "client/bundle/code_cache.h"
#include "client/bundle/signature.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "cubinet/runtime.h"
#include "tests/client/bundle/sample_entries.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr cubinet_device kHopper{90, 13000};

// A loader whose bundle lists `k` without its code, and whose fetcher answers with `served`.
class Places : public testing::Test {
 protected:
  runtime::Loader NewLoader() {
    const auto fetch = [this](const cubinet_fetch& asked) {
      ++fetches;
      const std::string answer = served.value_or("the server: it is down");
      asked.reply(&asked, answer.data(), answer.size());
      return served ? CUBINET_OK : CUBINET_UNAVAILABLE;
    };
    const runtime::Loader loader({.cache_dir = folder.Path(""), .fetcher = fetch});
    EXPECT_TRUE(loader.AddFile(folder.Write("index.bundle", BundleOf({WithoutCode(entry)}))).ok());
    return loader;
  }

  void Cache(const std::string& bytes) const {
    folder.Write(ClientCachePath("", kCachedCode, entry.variants[0].digest), bytes);
  }

  const ScratchFolder folder;
  const Entry entry = SampleEntry("k");
  const std::string code = *entry.variants[0].code;
  std::optional<std::string> served;
  int fetches = 0;
};

TEST_F(Places, ABundleAndTheCacheComeBeforeTheServer) {
  const runtime::Loader loader = NewLoader();
  ASSERT_TRUE(loader.AddBytes(BundleOf({entry})).ok());
  EXPECT_TRUE(loader.Fetch("k", kHopper).ok());
  Cache(code);
  EXPECT_TRUE(NewLoader().Fetch("k", kHopper).ok());
  EXPECT_EQ(fetches, 0);
}

TEST_F(Places, WhatWasFetchedStaysInMemory) {
  served = code;
  Cache(code.substr(1));
  const runtime::Loader loader = NewLoader();
  EXPECT_TRUE(loader.Fetch("k", kHopper).ok());
  EXPECT_TRUE(loader.Fetch("k", kHopper).ok());
  EXPECT_EQ(fetches, 1);
}

TEST_F(Places, AMissNamesThemAll) {
  EXPECT_THAT(NewLoader().Fetch("k", kHopper).message(),
              AllOf(HasSubstr("kernel k"), HasSubstr("sm_90"), HasSubstr("index.bundle"),
                    HasSubstr("client cache"), HasSubstr("it is down")));
}

TEST_F(Places, ALaterBundleCannotPutOtherCodeUnderTheId) {
  Entry other = SampleEntry("other");
  other.id = "k";
  const runtime::Loader loader = NewLoader();
  ASSERT_TRUE(loader.AddBytes(BundleOf({other})).ok());
  EXPECT_THAT(loader.Fetch("k", kHopper).message(), HasSubstr("other code under that id"));
}

TEST_F(Places, OtherCodeIsNeverTaken) {
  served = "other";
  Cache("other");
  EXPECT_EQ(NewLoader().Fetch("k", kHopper).code(), CUBINET_DAMAGED);
}

TEST(Trust, ThatComesDuringAFetchKeepsNothingUnsigned) {
  const ScratchFolder folder;
  const Entry entry = SampleEntry("k");
  const std::string key = Unwrap(SigningKey::Generate()).public_key().Pem();
  std::optional<runtime::Loader> loader;
  const auto fetch = [&](const cubinet_fetch& asked) {
    static_cast<void>(loader->Trust(key));
    asked.reply(&asked, entry.variants[0].code->data(), entry.variants[0].code->size());
    return CUBINET_OK;
  };
  loader = runtime::Loader({.cache_dir = folder.Path(""), .fetcher = fetch});
  ASSERT_TRUE(loader->AddBytes(BundleOf({WithoutCode(entry)})).ok());
  EXPECT_FALSE(loader->Fetch("k", kHopper).ok());
}

TEST(Trust, ThatRacesAnAddKeepsNothingUnsigned) {
  const std::string bundle = BundleOf({SampleEntry("k")});
  const std::string key = Unwrap(SigningKey::Generate()).public_key().Pem();
  for (int round = 0; round < 300; ++round) {
    const runtime::Loader loader;
    std::atomic<int> added = 0;
    std::jthread adder([&] {
      while (loader.AddBytes(bundle).ok()) ++added;
    });
    while (added == 0) std::this_thread::yield();
    static_cast<void>(loader.Trust(key));
    adder.join();
    ASSERT_FALSE(loader.Fetch("k", kHopper).ok());
  }
}

TEST(Fetcher, LivesAsLongAsTheLastOfItsLoaders) {
  auto state = std::make_shared<int>();
  const std::weak_ptr<int> watched = state;
  std::optional<runtime::Loader> last;
  {
    const runtime::LoaderOptions options{
        .fetcher = [state = std::move(state)](const cubinet_fetch&) {
          return CUBINET_UNAVAILABLE;
        }};
    const runtime::Loader first(options);
    last.emplace(options);
  }
  EXPECT_EQ(watched.use_count(), 1);
  EXPECT_EQ(last->AddRelease("r").code(), CUBINET_UNAVAILABLE);
  last.reset();
  EXPECT_TRUE(watched.expired());
}

TEST(Fetcher, OfALaterHeaderIsTakenUnlessItSetsANewField) {
  struct Later {
    cubinet_fetcher known;
    uint64_t added;
  };
  int destroyed = 0;
  const auto create = [&](size_t size, uint64_t added) {
    const Later fetcher{{.struct_size = size,
                         .destroy = [](void* count) { ++*static_cast<int*>(count); },
                         .user = &destroyed},
                        added};
    const cubinet_loader_options options{.struct_size = sizeof options, .fetcher = &fetcher.known};
    cubinet_loader* loader = nullptr;
    const cubinet_status status = cubinet_loader_create(&options, &loader);
    cubinet_loader_release(loader);
    return status;
  };
  EXPECT_EQ(create(sizeof(Later), 0), CUBINET_OK);
  EXPECT_EQ(create(sizeof(Later), 1), CUBINET_INVALID_ARGUMENT);
  EXPECT_EQ(create(0, 0), CUBINET_INVALID_ARGUMENT);
  EXPECT_EQ(destroyed, 2);
}

TEST(Discover, RanksAndGivesReasons) {
  const runtime::Loader loader;
  const auto gemm = [](const char* alignment) {
    return Tags{{"op", "gemm"}, {"alignment", alignment}};
  };
  ASSERT_TRUE(
      loader
          .AddBytes(BundleOf(
              {SampleEntry("any", "90", {{"op", "gemm"}}), SampleEntry("by16", "90", gemm("16")),
               SampleEntry("by128", "90", gemm("128")), SampleEntry("old", "80", gemm("16")),
               SampleEntry("norm", "90", {{"op", "norm"}})}))
          .ok());
  std::vector<std::string> lines;
  for (const runtime::Candidate& found : *loader.Discover(gemm("32"), kHopper))
    lines.push_back(found.id + ":" + found.rejection);
  EXPECT_THAT(
      lines,
      ElementsAre("by16:", "any:", "by128:it needs data aligned to 128 bytes, not 32",
                  "norm:its op is norm, not gemm", HasSubstr("old:there is code for sm_80")));
}

}  // namespace
}  // namespace cubinet
