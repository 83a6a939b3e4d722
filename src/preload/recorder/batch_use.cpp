#include "preload/recorder/batch_use.h"

#include <algorithm>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "preload/recorder/changes.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/per_process.h"

namespace cuwhy::recorder {
namespace {

// Frees pass unseen, so a batch must be forgotten before its memory serves other tensors. It is done with
// when its stream goes on to a later one after this many launches. Counting its tokens or scaling it takes
// fewer.
constexpr u64 kLaunchesOfAStep = 16;
// Or when this many loads that each followed such work have come after its own.
constexpr u64 kRoundsOfPatience = 4;
constexpr size_t kMostWaiting = 256;
constexpr size_t kMostStreams = 256;
constexpr size_t kMostCopies = 64;
constexpr size_t kDoneButKept = 2;

// Its first bytes tell it from a later tensor at its address.
class HostTensor : public Range {
 public:
  explicit HostTensor(Range range) : Range(range) { start().copy(start_.data(), start_.size()); }

  bool is_start_of(Range copied) const {
    const std::string_view now = start();
    return copied.address == address && copied.size >= now.size() && copied.size <= size &&
           now == std::string_view(start_.data(), now.size());
  }

 private:
  std::string_view start() const { return {pointer_to<char>(address), std::min(size, start_.size())}; }

  std::array<char, 64> start_{};
};

struct Waiting {
  std::vector<HostTensor> on_host;
  std::vector<Range> on_gpu;
  u64 round = 0;
  bool is_copied_since_last_load = false;
  bool is_on_gpu = false;  // Also once its copy is overwritten: what was computed from it lives on.
};

struct StreamUse {
  u64 step = 0;
  u64 launches = 0;
  u64 launches_of_a_step = kLaunchesOfAStep;  // Fewer if the step before was as short.
  std::thread::id loaded_on;  // The thread that loaded a batch after a step's work on this one.
};

class Uses {
 public:
  std::mutex mutex;
  std::atomic<size_t> on_gpu = 0;  // Of the waiting batches.

  void load(u64 step, std::span<const Range> on_host, u64 launches) {
    if (launches - round_start_ >= kLaunchesOfAStep) {
      ++round_;
      round_start_ = launches;
    }
    while (!waiting_.empty() &&
           (waiting_.size() >= kMostWaiting || waiting_.begin()->second.round + kRoundsOfPatience <= round_))
      finish(waiting_.begin()->first);
    for (auto& [stream, use] : streams_) {
      if (use.launches >= use.launches_of_a_step) use.loaded_on = std::this_thread::get_id();
    }
    set_aside_.clear();
    for (auto& [earlier, batch] : waiting_) {
      batch.is_copied_since_last_load = false;
      // One that lay there is gone from the host.
      std::erase_if(batch.on_host, [&](const Range& old) {
        return std::ranges::any_of(on_host, [&](const Range& fresh) {
          return old.holds(fresh.address) || fresh.holds(old.address);
        });
      });
    }
    waiting_[step] = {{on_host.begin(), on_host.end()}, {}, round_};
    ++changes;
  }

  void copy(Range to, u64 from, Handle stream) {
    take_up_again({from, to.size});
    const auto source =
        std::ranges::find_if(waiting_, [&](const auto& each) { return is_in(each.second.on_host, from); });
    for (auto& [step, batch] : waiting_)
      std::erase_if(batch.on_gpu, [&](const Range& old) { return to.holds(old.address); });
    StreamUse& use = use_of(key_of(current_context(), stream));
    // Work in the default stream and then the next batch's copy is a plain loop, however little the work.
    const u64 launches_to_finish = stream == kLegacyStream ? 1 : kLaunchesOfAStep;
    if (source == waiting_.end()) {
      if (begins_next_step(use)) turn_to(use, use.step + 1, launches_to_finish);
    } else if (source->second.on_gpu.size() < kMostCopies) {
      source->second.on_gpu.push_back(to);
      source->second.is_copied_since_last_load = source->second.is_on_gpu = true;
      turn_to(use, source->first, launches_to_finish);
    }
    count_on_gpu();
  }

  StreamUse& use_of(const StreamKey& stream) {
    if (streams_.size() > kMostStreams) {
      streams_.clear();
      ++changes;
    }
    return streams_[stream];
  }

  void touch(StreamUse& use, u64 address) {
    if (address < lowest_ || address >= highest_) return;
    for (const auto& [step, batch] : waiting_) {
      if (is_in(batch.on_gpu, address)) return turn_to(use, step, kLaunchesOfAStep);
    }
  }

  bool has_copy(Range range) const {
    return std::ranges::any_of(
        waiting_, [=](const auto& each) { return std::ranges::count(each.second.on_gpu, range) > 0; });
  }

  // 0 if it is unknown.
  u64 step_of(const StreamUse& use) const {
    if (waiting_.contains(use.step)) return use.step;
    return waiting_.contains(latest_) ? latest_ : 0;
  }

  u64 latest() const { return latest_; }

  std::vector<u64> needed() const {
    std::vector<u64> steps(done_.begin(), done_.end());
    for (const auto& [step, batch] : waiting_) steps.push_back(step);
    std::ranges::sort(steps);
    return steps;
  }

 private:
  static bool is_in(const auto& ranges, u64 address) {
    return std::ranges::any_of(ranges, [=](const Range& range) { return range.holds(address); });
  }

  // A step may first copy what the host has made, such as timesteps, and only then its batch.
  bool begins_next_step(const StreamUse& use) const {
    const auto current = waiting_.find(use.step);
    return use.loaded_on == std::this_thread::get_id() && current != waiting_.end() &&
           current->second.is_on_gpu && waiting_.contains(use.step + 1);
  }

  void take_up_again(Range copied) {
    const auto found = std::ranges::find_if(set_aside_, [=](const auto& each) {
      return std::ranges::any_of(each.second.on_host,
                                 [=](const HostTensor& tensor) { return tensor.is_start_of(copied); });
    });
    if (found != set_aside_.end()) waiting_.insert(set_aside_.extract(found));
  }

  void turn_to(StreamUse& use, u64 step, u64 launches_to_finish) {
    if (std::exchange(latest_, step) != step || use.step != step) ++changes;
    if (use.step == step) return;
    if (use.step < step && use.launches >= launches_to_finish) finish(use.step);
    const bool was_short = use.step != 0 && use.launches != 0 && use.launches < kLaunchesOfAStep;
    use = {.step = step, .launches_of_a_step = was_short ? 1 : kLaunchesOfAStep};
  }

  void finish(u64 step) {
    auto batch = waiting_.extract(step);
    if (batch.empty()) return;
    batch.mapped().on_gpu.clear();
    batch.mapped().is_on_gpu = false;
    if (batch.mapped().is_copied_since_last_load) set_aside_.insert(std::move(batch));
    done_.push_back(step);
    if (done_.size() > kDoneButKept) done_.pop_front();
    count_on_gpu();
  }

  void count_on_gpu() {
    size_t count = 0;
    lowest_ = ~u64{0};
    highest_ = 0;
    for (const auto& [step, batch] : waiting_) {
      count += batch.is_on_gpu ? 1 : 0;
      for (const Range& range : batch.on_gpu) {
        lowest_ = std::min(lowest_, range.address);
        highest_ = std::max(highest_, range.address + range.size);
      }
    }
    on_gpu = count;
    ++changes;
  }

  std::map<u64, Waiting> waiting_;
  // Done with, unless it is copied again: a group may be gone through twice, as to count its tokens first.
  std::map<u64, Waiting> set_aside_;
  std::deque<u64> done_;
  std::map<StreamKey, StreamUse> streams_;
  u64 latest_ = 0;
  u64 round_ = 0;
  u64 round_start_ = 0;
  u64 lowest_ = 0;
  u64 highest_ = 0;
};

u64 latest_loaded(Recording& recording) {
  return std::atomic_ref(recording.ring().step).load(std::memory_order_relaxed);
}

Step step_after_touching(Recording& recording, Uses& uses, const StreamKey& stream,
                         std::span<const u64> addresses, u64 launches) {
  const std::scoped_lock lock(uses.mutex);
  StreamUse& use = uses.use_of(stream);
  for (const u64 address : addresses) uses.touch(use, address);
  use.launches += launches;
  const u64 step = uses.step_of(use);
  return {step != 0 ? step : latest_loaded(recording), uses.on_gpu <= 1 && use.launches >= kLaunchesOfAStep};
}

}  // namespace

void note_loaded_batch(Recording& recording, u64 step, std::span<const Range> on_host) {
  auto& uses = per_process<Uses>(recording);
  const std::scoped_lock lock(uses.mutex);
  uses.load(step, on_host, recording.ring().launches);
}

void note_copy_to_gpu(u64 to, u64 from, u64 size, Handle stream) noexcept try {
  Recording* recording = Recording::if_started();
  if (recording == nullptr || latest_loaded(*recording) == 0) return;
  auto& uses = per_process<Uses>(*recording);
  const std::scoped_lock lock(uses.mutex);
  uses.copy({to, size}, from, stream);
  recording->ring().latest_copied_step = std::max(recording->ring().latest_copied_step, uses.latest());
} catch (const std::exception&) {
  return;
}

Step step_of_work(Recording& recording, Handle context, const Work& work) {
  auto& uses = per_process<Uses>(recording);
  const size_t on_gpu = uses.on_gpu;
  if (on_gpu == 0) return {latest_loaded(recording), true};
  struct {
    std::array<u64, 64> words;
    size_t count = 0;
  } seen;
  if (on_gpu > 1) {
    visit_arguments(work, false, [&seen](ArgumentWord word) {
      if (seen.count < seen.words.size()) seen.words[seen.count++] = word.value;
    });
  }
  return step_after_touching(recording, uses, key_of(context, work.stream), {seen.words.data(), seen.count},
                             1);
}

u64 step_of_tensor(Recording& recording, Handle context, Handle stream, u64 address) {
  return step_after_touching(recording, per_process<Uses>(recording), key_of(context, stream), {&address, 1},
                             0)
      .number;
}

bool is_a_batchs_tensor(Recording& recording, Range on_gpu) {
  auto& uses = per_process<Uses>(recording);
  const std::scoped_lock lock(uses.mutex);
  return uses.has_copy(on_gpu);
}

u64 latest_step_on_gpu(Recording& recording) {
  auto& uses = per_process<Uses>(recording);
  const std::scoped_lock lock(uses.mutex);
  return uses.latest();
}

std::vector<u64> steps_still_needed(Recording& recording) {
  auto& uses = per_process<Uses>(recording);
  const std::scoped_lock lock(uses.mutex);
  return uses.needed();
}

}  // namespace cuwhy::recorder
