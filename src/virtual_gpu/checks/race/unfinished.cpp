#include "virtual_gpu/checks/race/unfinished.h"

#include <algorithm>

namespace cuwhy::checks {

using engine::Queue;

void Unfinished::start_block() {
  any_ = false;
  words.clear();
  for (auto& threads : groups_) threads.clear();
  if (!passes_.empty()) passes_.clear();
}

Unfinished::Groups& Unfinished::groups_of(Queue queue, u32 thread) {
  auto& threads = groups_.at(static_cast<size_t>(queue));
  if (thread >= threads.size()) threads.resize(thread + 1);
  return threads[thread];
}

Unfinished::Operation Unfinished::start(const engine::Block& block, const engine::Op& op, u32 thread,
                                        bool writes) {
  any_ = true;
  Operation started{.op = block.program().number_of(op),
                    .thread = static_cast<u16>(thread),
                    .queue = op.ordering.queue,
                    .writes = writes};
  if (started.queue == Queue::Mbarrier) {
    started.mbarrier = block.registers.value(op.inputs().back(), thread);
    started.group = passes_[started.mbarrier];
  } else {
    started.group = groups_of(started.queue, thread).committed;
  }
  return started;
}

void Unfinished::commit(const engine::Block& block, Queue queue) {
  block.active().for_each([&](u32 thread) { ++groups_of(queue, thread).committed; });
}

void Unfinished::await(const engine::Block& block, const engine::Op& op, u32 time) {
  const u64 left = block.registers.value(op.input(0), 0);
  block.active().for_each([&](u32 thread) {
    Groups& groups = groups_of(op.ordering.queue, thread);
    if (groups.committed > groups.ends.size() + left) groups.ends.resize(groups.committed - left, time);
  });
}

void Unfinished::await_at_mbarrier(const engine::Block& block, const engine::Op& op) {
  block.active().for_each([&](u32 thread) {
    Groups& groups = groups_of(op.ordering.queue, thread);
    const u32 mbarrier = block.registers.value(op.input(0), thread);
    groups.arrivals.push_back({groups.committed, mbarrier, passes_[mbarrier]});
  });
}

std::optional<u32> Unfinished::end_of(const Operation& operation) {
  if (operation.queue == Queue::Mbarrier)
    return passes_[operation.mbarrier] > operation.group ? std::optional(0U) : std::nullopt;
  const Groups& groups = groups_of(operation.queue, operation.thread);
  const auto has_passed = [this](const Arrival& arrival) {
    return passes_[arrival.mbarrier] > arrival.passes;
  };
  const auto first = std::ranges::upper_bound(groups.arrivals, operation.group, {}, &Arrival::end);
  if (std::any_of(first, groups.arrivals.end(), has_passed)) return 0;
  const std::vector<u32>& ends = groups.ends;
  return operation.group < ends.size() ? std::optional(ends[operation.group]) : std::nullopt;
}

std::optional<Unfinished::Operation> Unfinished::first_in(Queue queue) {
  for (const auto& of_array : words.by_array()) {
    for (const Operation& operation : of_array) {
      if (operation.queue == queue && !end_of(operation)) return operation;
    }
  }
  return std::nullopt;
}

}  // namespace cuwhy::checks
