#include "virtual_gpu/checks/race/unfinished.h"

namespace cuwhy::checks {

using engine::Queue;

void Unfinished::start_block() {
  any_ = false;
  for (auto& words : arrays_) words.clear();
  for (auto& threads : groups_) threads.clear();
  if (!passes_.empty()) passes_.clear();
}

Unfinished::Operation* Unfinished::words_of(u32 array, u64 size) {
  if (array >= arrays_.size()) arrays_.resize(array + 1);
  arrays_[array].resize(size / sizeof(u32) + 1);
  return arrays_[array].data();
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

std::optional<u32> Unfinished::end_of(const Operation& operation) {
  if (operation.queue == Queue::Mbarrier)
    return passes_[operation.mbarrier] > operation.group ? std::optional(0U) : std::nullopt;
  const std::vector<u32>& ends = groups_of(operation.queue, operation.thread).ends;
  return operation.group < ends.size() ? std::optional(ends[operation.group]) : std::nullopt;
}

}  // namespace cuwhy::checks
