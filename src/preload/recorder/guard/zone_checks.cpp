#include "preload/recorder/guard/zone_checks.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/support/clock.h"
#include "core/support/files.h"
#include "preload/python_frames/with_gil.h"
#include "preload/recorder/faults.h"
#include "preload/recorder/guard/gaps.h"
#include "preload/recorder/guard/zone_list.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/per_process.h"
#include "preload/recorder/settings.h"

namespace cuwhy::recorder {
namespace {

using Tensor = ZoneChecks::Tensor;

struct History {
  std::mutex mutex;
  std::unordered_map<u64, u64> stale_pointers_met;      // By kernel.
  std::unordered_map<Text, std::map<u32, Text>> names;  // By site, and by word.
  std::array<std::vector<Tensor>, kLaunches> arguments;
  std::unordered_map<Text, std::vector<Tensor>> arguments_in_graphs;
};

std::atomic<TensorNamer> tensor_namer = nullptr;

// A variable of the user's is seldom one of their arguments, and they are launched from thousands of places.
bool is_torchs(const Kernel& kernel) {
  return kernel.owner != 0 && file_name_of(object_at(kernel.owner).path).starts_with("libtorch");
}

std::vector<ArgumentWord> pointers_in(const Work& work) {
  std::vector<ArgumentWord> words;
  constexpr u64 kLowestPointer = u64{1} << 32;
  visit_arguments(work, true, [&](ArgumentWord word) {
    if (word.value >= kLowestPointer) words.push_back(word);
  });
  return words;
}

void save_arguments(Ring& ring, size_t& saved, u64 sequence, Text in_graph,
                    const std::vector<Tensor>& arguments) {
  for (const Tensor& argument : arguments) {
    if (saved == ring.guarded_arguments.size()) return;
    // A graph's slots are never reused, and may have been freed since.
    const GuardedTensor facts =
        in_graph != 0 ? describe(*argument.slot, argument.facts.name) : argument.facts;
    const bool is_unmapped = facts.freed != 0 && argument.slot->state == Slot::State::Unmapped;
    if (facts.freed == 0 ? !argument.may_be_stale : is_unmapped)
      ring.guarded_arguments[saved++] = {sequence, in_graph, facts};
  }
}

}  // namespace

ZoneChecks::ZoneChecks(Recording& recording, const KnownContext& context, const Work& work, Text site,
                       bool in_graph)
    : recording_(recording), stream_(work.stream), in_graph_(in_graph) {
  pick_arguments(pointers_in(work));
  if (!in_graph) unmap_freed(work);
  GuardedContext* guarded = guarded_context(recording, context);
  if (guarded == nullptr && tensors_.empty()) return;
  name_arguments(work, site);
  kernels_ = own_kernels(recording, context);
  for (Tensor& tensor : tensors_) {
    if (tensor.owner != guarded) hold_peers(tensor, context);
  }
  if (guarded != nullptr) hold(*guarded);
}

ZoneChecks::~ZoneChecks() {
  for (const Tensor& tensor : tensors_) tensor.slot->checks -= tensor.is_checked ? 1 : 0;
}

void ZoneChecks::pick_arguments(std::span<const ArgumentWord> words) {
  for (GuardedContext* owner : guarded_contexts(recording_)) {
    const std::scoped_lock lock(owner->heap.mutex);
    for (const ArgumentWord& word : words) {
      const SharedSlot slot = owner->heap.near(word.value);
      if (!slot) continue;
      const auto known = std::ranges::find(tensors_, slot, &Tensor::slot);
      if (known == tensors_.end()) {
        tensors_.push_back({owner, slot, describe(*slot), word.number, true, word.may_be_stale});
      } else {
        known->may_be_stale &= word.may_be_stale;
      }
      if (!word.may_be_stale) pick_freed_pointees(*owner, *slot);
    }
  }
}

void ZoneChecks::pick_freed_pointees(GuardedContext& owner, const Slot& table) {
  for (const std::weak_ptr<Slot>& pointee : table.pointees) {
    const SharedSlot slot = pointee.lock();
    if (!slot || slot->freed == 0 || slot->memory.granule == 0) continue;
    // All are unmapped at their first launch. After that a few are enough for the report.
    const bool is_wanted = slot->state == Slot::State::Freed || tensors_.size() < kTensorsInACheck / 2;
    if (is_wanted && std::ranges::count(tensors_, slot, &Tensor::slot) == 0)
      tensors_.push_back({&owner, slot, describe(*slot), kNoWord, true});
  }
}

// A pointer alone proves nothing, since the kernel may never follow it. With its pages gone, a use faults.
void ZoneChecks::unmap_freed(const Work& work) {
  if (work.kind == Kind::Graph) {
    for (GuardedContext* owner : guarded_contexts(recording_))
      unmap_retired(recording_, *owner, &Heap::retire_those_in_graphs);
  }
  std::map<GuardedContext*, std::vector<SharedSlot>> freed;
  bool is_sure = false;
  for (const Tensor& tensor : tensors_) {
    if (tensor.facts.freed == 0 || !tensor.facts.has_pages || tensor.slot->state != Slot::State::Freed)
      continue;
    freed[tensor.owner].push_back(tensor.slot);
    is_sure |= !tensor.may_be_stale;
  }
  if (freed.empty()) return;
  if (!is_sure) {
    // Some kernels have such leftovers in every launch, so they are tried ever more seldom.
    auto& history = per_process<History>(recording_);
    const std::scoped_lock lock(history.mutex);
    if (!std::has_single_bit(++history.stale_pointers_met[work.kernel.identity])) return;
  }
  for (auto& each : freed) {
    noticed("a launch", unmap_retired(recording_, *each.first, [&slots = each.second](Heap& heap) {
              std::erase_if(slots, [&](const SharedSlot& slot) { return !heap.retire(slot); });
              return slots;
            }));
  }
}

void ZoneChecks::hold_peers(Tensor& tensor, const KnownContext& user) {
  Slot& slot = *tensor.slot;
  const int device = recording_.ring().contexts.at(user.index).device;
  // Without pages it is the program that grants access, and a graph is not told when a peer unmaps them.
  const bool can_check = tensor.facts.has_pages && !in_graph_ && reaches_pages(device, tensor.owner->device);
  const std::scoped_lock lock(tensor.owner->heap.mutex);
  if (slot.state != Slot::State::Live) return;
  if (!tensor.may_be_stale && device != tensor.owner->device) note_peers_argument(recording_, can_check);
  slot.given_to_peers |= 1U << user.index;
  slot.is_in_graph |= in_graph_;
  tensor.is_checked = can_check;
  slot.checks += can_check ? 1 : 0;
}

void ZoneChecks::hold(GuardedContext& context) {
  Heap& heap = context.heap;
  const std::scoped_lock lock(heap.mutex);
  for (auto newest = heap.live().end();
       !in_graph_ && newest != heap.live().begin() && tensors_.size() < kTensorsInACheck;) {
    const SharedSlot& slot = *--newest;
    if (std::ranges::count(tensors_, slot, &Tensor::slot) == 0)
      tensors_.push_back({&context, slot, describe(*slot)});
  }
  for (Tensor& tensor : tensors_) {
    Slot& slot = *tensor.slot;
    if (tensor.owner != &context || slot.state != Slot::State::Live) continue;
    slot.is_in_graph |= in_graph_;
    if (in_graph_ && slot.graph_number == 0) slot.graph_number = heap.number_for_graph();
    tensor.is_checked = !in_graph_ || slot.graph_number != 0;
    slot.checks += tensor.is_checked ? 1 : 0;
  }
}

// Once for each place, while its variables are alive: the GPU's answer comes when they may be gone.
void ZoneChecks::name_arguments(const Work& work, Text site) {
  const TensorNamer namer = tensor_namer;
  if (namer == nullptr || work.kind != Kind::Kernel || tensors_.empty()) return;
  auto& history = per_process<History>(recording_);
  std::unique_lock lock(history.mutex);
  if (history.names.try_emplace(site).second && !is_torchs(work.kernel)) {
    lock.unlock();
    const auto names = python::with_gil([namer, tensors = tensors_, thread = pthread_self()] {
      std::map<u32, std::string> found;
      for (const Tensor& tensor : tensors) {
        const char* name = tensor.word != kNoWord ? namer(tensor.facts.address, thread) : nullptr;
        if (name != nullptr) found[tensor.word] = name;
      }
      return found;
    });
    lock.lock();
    if (names) {
      for (const auto& [word, name] : *names) history.names[site][word] = recording_.intern(name);
    }
  }
  const std::map<u32, Text>& names = history.names[site];
  for (Tensor& tensor : tensors_) {
    if (const auto found = names.find(tensor.word); found != names.end()) tensor.facts.name = found->second;
  }
}

void ZoneChecks::check(u64 ticket) const noexcept {
  if (kernels_ == nullptr || launch_ == 0) return;
  ZoneList list(*kernels_, stream_, in_graph_ ? ticket | kInGraph : ticket);
  for (const Tensor& tensor : tensors_) {
    if (tensor.is_checked) list.add(*tensor.slot, tensor.facts, tensor.is_argument, in_graph_);
  }
  list.launch();
}

void ZoneChecks::check_before(u64 launch) {
  launch_ = launch;
  check(started(launch));
  auto& history = per_process<History>(recording_);
  const std::scoped_lock lock(history.mutex);
  // Launches of one line that are alike share their `Launch`, as a model's layers do.
  auto& kept = in_graph_ ? history.arguments_in_graphs[static_cast<Text>(launch)]
                         : history.arguments[launch % kLaunches];
  if (!in_graph_) kept.clear();
  for (const Tensor& tensor : tensors_) {
    if (tensor.is_argument && std::ranges::count(kept, tensor.slot, &Tensor::slot) == 0)
      kept.push_back(tensor);
  }
}

void ZoneChecks::check_after() const noexcept { check(finished(launch_)); }

void set_tensor_namer(TensorNamer namer) { tensor_namer = namer; }

bool keep_overrun(Recording& recording, const Overrun& overrun) {
  const std::scoped_lock lock(per_process<History>(recording).mutex);
  if (recording.ring().overrun.time != 0) return false;
  recording.ring().overrun = overrun;
  return true;
}

bool collect_overrun(Recording& recording, const Witness& witness) {
  Ring& ring = recording.ring();
  const u64 ticket = ticket_in(witness.zone.ticket);
  if (ticket == 0 || ring.overrun.time != 0) return false;
  const auto entry = std::bit_cast<ZoneList::Entry>(witness.zone.checked);
  const u64 launch = (ticket & ~kInGraph) / 2;
  Overrun overrun{.time = nanoseconds_now(),
                  .tensor = {entry.address, entry.size, entry.allocated, 0, entry.name, entry.has_pages},
                  .first = witness.zone.first,
                  .last = witness.zone.last,
                  .before_launch = ticket % 2 == 0,
                  .is_argument = entry.is_argument,
                  .is_alone = ring.lanes[1].last == 0,
                  .by_sweep = ticket == kSweep};
  if (ticket == kSweep) {
    overrun.launch.step = ring.step;
  } else if ((ticket & kInGraph) != 0) {
    if (launch != 0)
      std::memcpy(&overrun.launch, &ring.table.at(launch + sizeof(u32)), sizeof overrun.launch);
    overrun.launch.step = ring.step;
  } else {
    overrun.launch = ring.ring[launch % kLaunches];
    for (size_t age = 1; age <= overrun.earlier.size() && age < launch; ++age)
      overrun.earlier[age - 1] = ring.ring[(launch - age) % kLaunches].site;
  }
  return keep_overrun(recording, overrun);
}

void save_guarded_arguments(Recording& recording) {
  if (!settings().guard_budget) return;
  Ring& ring = recording.ring();
  auto& history = per_process<History>(recording);
  const std::scoped_lock lock(history.mutex);
  size_t saved = 0;
  for (const Lane& lane : ring.lanes) {
    const u64 reached = progress_from(lane.last, lane.copy);
    if (lane.last != 0 && reached == started(reached / 2))
      save_arguments(ring, saved, reached / 2, 0, history.arguments[reached / 2 % kLaunches]);
  }
  for (const Context& context : ring.contexts) {
    for (const Text launch : context.in_graphs) {
      if (launch == 0) continue;
      // The freed ones first, since there may be more than fit.
      std::vector<Tensor>& arguments = history.arguments_in_graphs[launch];
      std::partition(arguments.begin(), arguments.end(),
                     [](const Tensor& each) { return each.slot->freed != 0; });
      save_arguments(ring, saved, 0, launch, arguments);
    }
  }
}

}  // namespace cuwhy::recorder
