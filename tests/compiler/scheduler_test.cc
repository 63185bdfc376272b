#include "compiler/runners/scheduler.h"

#include <condition_variable>
#include <list>
#include <thread>

#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;

constexpr uint64_t kGiB = uint64_t{1} << 30;

// Runs jobs that report their memory and last until they are let go.
class Scheduling : public testing::Test, JobRunner {
 protected:
  void Start(uint32_t slots, uint64_t memory) {
    scheduler_.emplace(static_cast<JobRunner&>(*this), slots, memory);
  }

  // Returns once the job runs or waits. Jobs with one `source` are similar.
  void Submit(const std::string& name, const std::string& client,
              Priority priority = Priority::kNormal, const std::string& source = "small",
              uint64_t memory = 0) {
    const Scheduler::Load before = scheduler_->load();
    threads_.emplace_back([=, this, order = threads_.size()] {
      const Job job{.arguments = {name, std::to_string(memory)},
                    .inputs = {File::FromContent(source, source)}};
      EXPECT_TRUE(
          scheduler_
              ->Run(job, {.priority = [=] { return priority; }, .client = client, .order = order})
              .ok());
    });
    Await([&](const Scheduler::Load& load) {
      return load.running + load.queued > before.running + before.queued;
    });
  }

  template <typename Condition>
  void Await(Condition condition) {
    while (!condition(scheduler_->load())) std::this_thread::yield();
  }

  // The names of the jobs, in the order in which they started.
  std::vector<std::string> Finish() {
    held_ = false;
    threads_.clear();
    held_ = true;
    return std::exchange(started_, {});
  }

  void OfferJobsWith(Scheduler::JobOffer offer) { scheduler_->OfferJobsWith(std::move(offer)); }
  Scheduler::Load load() const { return scheduler_->load(); }

 private:
  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override {
    {
      const std::scoped_lock lock(mutex_);
      started_.push_back(job.arguments[0]);
    }
    do {
      context.on_memory(std::stoull(job.arguments[1]));
      if (context.cancelled()) return absl::CancelledError("");
      std::this_thread::yield();
    } while (held_);
    return JobResult();
  }

  std::optional<Scheduler> scheduler_;
  std::atomic<bool> held_ = true;
  std::mutex mutex_;
  std::vector<std::string> started_;
  std::list<std::jthread> threads_;
};

TEST_F(Scheduling, AnUrgentJobGoesAheadOfABatch) {
  Start(1, kGiB);
  for (const char* name : {"b1", "b2", "b3"}) Submit(name, "ci", Priority::kBatch);
  Submit("normal", "person");
  Submit("urgent", "runtime", Priority::kUrgent);
  EXPECT_THAT(Finish(), ElementsAre("b1", "urgent", "normal", "b2", "b3"));
}

TEST_F(Scheduling, ClientsTakeTurns) {
  Start(1, kGiB);
  for (const char* name : {"a1", "a2", "a3", "a4", "b1", "b2"}) Submit(name, {name[0]});
  EXPECT_THAT(Finish(), ElementsAre("a1", "a2", "b1", "a3", "b2", "a4"));
}

TEST_F(Scheduling, AJobThatIsKnownToBeLongStartsFirst) {
  Start(1, kGiB);
  Submit("teacher", "ci", Priority::kBatch, "a slow and much longer source");
  std::this_thread::sleep_for(std::chrono::milliseconds(2100));
  Finish();
  for (const char* name : {"first", "quick"}) Submit(name, "ci", Priority::kBatch);
  Submit("slow", "ci", Priority::kBatch, "a slow and much longer source");
  EXPECT_THAT(Finish(), ElementsAre("first", "slow", "quick"));
}

TEST_F(Scheduling, UrgentJobsCannotStarveABatch) {
  Start(1, kGiB);
  for (int i = 0; i < 20; ++i) Submit("urgent", "greedy", Priority::kUrgent);
  Submit("batch", "ci", Priority::kBatch);
  EXPECT_EQ(Finish()[9], "batch");
}

TEST_F(Scheduling, StopsWhatOutgrowsTheBudgetAndLearnsFromIt) {
  Start(4, 10 * kGiB);
  Submit("first", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  Await([](const Scheduler::Load& load) { return load.memory_bytes != 0; });
  Submit("second", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  Await([](const Scheduler::Load& load) { return load.queued == 1; });
  EXPECT_THAT(Finish(), ElementsAre("first", "second", "second"));

  Submit("third", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  Submit("small", "ci", Priority::kBatch, "an unrelated and longer source");
  Submit("fourth", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  EXPECT_EQ(load().running, 2);
  EXPECT_EQ(Finish().size(), 3);
  EXPECT_EQ(load().requeued, 1);
}

TEST_F(Scheduling, NoJobPassesOneThatWaitsForMemoryWhileThatIsOffered) {
  Start(4, 10 * kGiB);
  std::atomic<int> offers = 0;
  OfferJobsWith([&](const Job& /*job*/, const JobContext& /*context*/, JobResult& /*result*/) {
    ++offers;
    return nullptr;
  });
  Submit("teacher", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  Finish();
  Submit("first", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  Submit("large", "ci", Priority::kBatch, "gemm", 6 * kGiB);
  Submit("small", "ci", Priority::kBatch, "an unrelated and longer source");
  const int before = offers;
  Await([&](const Scheduler::Load& /*load*/) { return offers > before + 1; });
  EXPECT_EQ(load().running, 1);
  Finish();
}

}  // namespace
}  // namespace cubinet
