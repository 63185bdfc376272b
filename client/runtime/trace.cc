#include "client/runtime/trace.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxCapacity = uint64_t{1} << 26;
// Twenty of the timer's coarsest steps, on an average SM.
constexpr double kLeastMeasuredNanoseconds = 20'000;
constexpr int kKilohertzAttribute = 13;

// Puts `next` into the kernel's variable, once no kernel runs, and gives what was there.
absl::StatusOr<TraceBuffer> Exchange(const Driver& driver, Kernel& kernel,
                                     const TraceBuffer& next) {
  void* address = nullptr;
  size_t size = 0;
  if (!kernel.FindVariable(kTraceVariable, &address, &size).ok() || size != sizeof next)
    return Rejected(
        "the kernel records no trace: give it marks or ranges, and compile it with --trace");
  TraceBuffer before{};
  int result = driver.synchronize();
  if (result == 0) result = driver.copy(&before, address, sizeof before);
  if (result == 0) result = driver.copy(address, &next, sizeof next);
  // A small copy may return before it has arrived.
  if (result == 0) result = driver.synchronize();
  CUBINET_RETURN_IF_ERROR(driver.Check(result, "reach the trace buffer"));
  return before;
}

// Signed, since what is subtracted may be later.
double Since(uint64_t origin, uint64_t value) {
  return static_cast<double>(static_cast<int64_t>(value - origin));
}

}  // namespace

// Each SM counts its own cycles, from its own origin, at a rate that all share. The common timer
// gives that rate and those origins, but is too coarse to time a range.
std::vector<cubinet_trace_event> PlaceInTime(const std::vector<TraceRecord>& records,
                                             double rated_period) {
  struct Clock {
    const TraceRecord* first;
    const TraceRecord* last;
    double origin = -HUGE_VAL;
  };
  std::map<uint32_t, Clock> clocks;
  for (const TraceRecord& record : records) {
    Clock& clock = clocks.try_emplace(record.sm, Clock{&record, &record}).first->second;
    if (record.end_cycle < clock.first->end_cycle) clock.first = &record;
    if (record.end_cycle > clock.last->end_cycle) clock.last = &record;
  }
  double cycles = 0;
  double nanoseconds = 0;
  for (const auto& [sm, clock] : clocks) {
    cycles += Since(clock.first->end_cycle, clock.last->end_cycle);
    nanoseconds += Since(clock.first->nanoseconds, clock.last->nanoseconds);
  }
  const bool measurable =
      nanoseconds > kLeastMeasuredNanoseconds * static_cast<double>(clocks.size());
  const double period = measurable ? nanoseconds / cycles : rated_period;
  const auto elapsed = [&](const Clock& clock, uint64_t cycle) {
    return Since(clock.first->end_cycle, cycle) * period;
  };
  for (const TraceRecord& record : records) {
    // The timer lags by up to one step, so its latest reading is the truest.
    Clock& clock = clocks.at(record.sm);
    clock.origin = std::max(clock.origin, Since(records[0].nanoseconds, record.nanoseconds) -
                                              elapsed(clock, record.end_cycle));
  }
  std::vector<cubinet_trace_event> events;
  for (const TraceRecord& record : records) {
    const bool is_range = (record.flags & TraceRecord::kRange) != 0;
    const uint64_t start =
        is_range ? std::min(record.start_cycle, record.end_cycle) : record.end_cycle;
    const Clock& clock = clocks.at(record.sm);
    events.push_back({sizeof(cubinet_trace_event), record.name, is_range,
                      (record.flags & TraceRecord::kPayload) != 0, record.payload,
                      clock.origin + elapsed(clock, start), Since(start, record.end_cycle) * period,
                      record.end_cycle - start, record.block, record.warp, record.sm});
  }
  std::ranges::stable_sort(events, {}, &cubinet_trace_event::start_nanoseconds);
  const double first = events.empty() ? 0 : events[0].start_nanoseconds;
  for (cubinet_trace_event& event : events) event.start_nanoseconds -= first;
  return events;
}

absl::Status StartTrace(Kernel& kernel, uint64_t capacity) {
  if (capacity == 0 || capacity > kMaxCapacity)
    return Rejected("a trace holds 1 to ", kMaxCapacity, " events, not ", capacity);
  CUBINET_ASSIGN_OR_RETURN(const Kernel::Loaded* loaded, kernel.InCurrentContext());
  const Driver& driver = *loaded->function.gpu.driver;
  TraceBuffer buffer{.capacity = capacity};
  CUBINET_RETURN_IF_ERROR(
      driver.Check(driver.allocate(&buffer.records, capacity * sizeof(TraceRecord)),
                   "allocate the trace buffer"));
  const absl::StatusOr<TraceBuffer> before = Exchange(driver, kernel, buffer);
  driver.free(before.value_or(buffer).records);
  return before.status();
}

absl::StatusOr<uint64_t> CollectTrace(
    Kernel& kernel, const std::function<void(const cubinet_trace_event&)>& visit) {
  CUBINET_ASSIGN_OR_RETURN(const Kernel::Loaded* loaded, kernel.InCurrentContext());
  const Driver& driver = *loaded->function.gpu.driver;
  CUBINET_ASSIGN_OR_RETURN(const TraceBuffer buffer, Exchange(driver, kernel, {}));
  if (buffer.records == nullptr) return Rejected("no trace was started");
  std::vector<TraceRecord> records(std::min({buffer.count, buffer.capacity, kMaxCapacity}));
  int result = records.empty() ? 0
                               : driver.copy(records.data(), buffer.records,
                                             records.size() * sizeof(TraceRecord));
  driver.free(buffer.records);
  std::map<const char*, std::string> names;
  for (TraceRecord& record : records) {
    const auto [name, is_new] = names.try_emplace(
        record.name, std::min<size_t>(record.name_size, kMaxTraceNameBytes), '\0');
    if (is_new && result == 0 && !name->second.empty())
      result = driver.copy(name->second.data(), record.name, name->second.size());
    record.name = name->second.c_str();
  }
  CUBINET_RETURN_IF_ERROR(driver.Check(result, "read the trace"));
  int kilohertz = 1'000'000;
  driver.device_attribute(&kilohertz, kKilohertzAttribute, loaded->function.gpu.ordinal);
  for (const cubinet_trace_event& event : PlaceInTime(records, 1e6 / kilohertz)) visit(event);
  return buffer.count - records.size();
}

}  // namespace cubinet
