// The detector's side that asks for the waits of asynchronous copies and products.
#include "virtual_gpu/checks/race/detector.h"
#include "virtual_gpu/checks/runs.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {

using engine::Queue;

// False once nothing can conflict with it any more.
bool RaceDetector::judge_unfinished(const Unfinished::Operation& earlier, u32 lane, u64 address) {
  const auto end = unfinished_.end_of(earlier);
  if (end && (!earlier.writes || *end == 0 || *end < order_.block_until())) return false;
  const bool writes = (current_.stamp & kWrites) != 0;
  // Pipelines copy zeros over a last stage that nobody reads.
  if (writes ? earlier.writes && current_.op->ordering.queue != Queue::None : !earlier.writes) return true;
  const Stamp stamp = format_.pack(current_.block->index(), earlier.op, end.value_or(0)) + earlier.thread +
                      (earlier.writes ? kWrites : 0);
  if (!end || !is_ordered(stamp, lane))
    report(stamp, lane, address - current_.address, Hazard::Kind::Unawaited);
  return true;
}

void RaceDetector::check_unfinished(const engine::MemoryAccess& access) {
  const engine::Block& block = *current_.block;
  const bool writes = access.kind != engine::AccessKind::Read;
  // A copy between blocks reports its end to the other one.
  const Queue queue = current_.op->ordering.queue;
  const bool starts = queue != Queue::None && (writes || queue != Queue::Mbarrier);
  Unfinished::Operation* const words =
      unfinished_.words.of(engine::shared_array_at(access.region.address), access.region.size);
  const auto check = [&](u32 lane) {
    const u64 offset = access.offset(lane);
    const auto started =
        starts ? unfinished_.start(block, *current_.op, lane, writes) : Unfinished::Operation{};
    for (u64 word = offset / sizeof(u32); word * sizeof(u32) < offset + access.size; ++word) {
      const bool stays = words[word].queue != Queue::None &&
                         judge_unfinished(words[word], lane, access.region.address + word * sizeof(u32));
      if (starts || (!stays && words[word].queue != Queue::None)) words[word] = started;
    }
  };
  for_each_lane(block, access, check);
}

void RaceDetector::check_fenced(const engine::MemoryAccess& access) {
  const engine::Block& block = *current_.block;
  const engine::Op& op = *current_.op;
  const bool writes = access.kind != engine::AccessKind::Read;
  if (!writes && !engine::reads_through_async_proxy(op)) return;
  UnfencedStores::Store* const words =
      unfenced_.words.of(engine::shared_array_at(access.region.address), access.region.size);
  const auto check = [&](u32 lane) {
    const u64 offset = access.offset(lane);
    for (u64 word = offset / sizeof(u32); word * sizeof(u32) < offset + access.size; ++word) {
      UnfencedStores::Store& store = words[word];
      if (writes) {
        store = op.ordering.queue == Queue::None ? unfenced_.now(format_.op(current_.stamp), lane)
                                                 : UnfencedStores::Store{};
      } else if (unfenced_.is_unfenced(store)) {
        report(format_.pack(block.index(), store.op, 0) + store.thread + kWrites, lane,
               access.region.address + word * sizeof(u32) - current_.address, Hazard::Kind::Unfenced);
        store = {};
      }
    }
  };
  for_each_lane(block, access, check);
}

void RaceDetector::finish_block(const engine::Block& block) {
  const auto store = launch_->has_async_proxy ? unfinished_.first_in(Queue::BulkCopies) : std::nullopt;
  if (!store) return;
  hazards_.add({.kind = Hazard::Kind::ExitBeforeStore,
                .site = site_of(block, block.program().ops[store->op], store->thread)});
}

void RaceDetector::note_passed_mbarriers(const engine::Block& block, const engine::Op& op) {
  for (const auto& [lane, address] : mbarrier_waits_) {
    if (block.registers.value(op.output(), lane) != 0) unfinished_.pass_mbarrier(address);
  }
  mbarrier_waits_.clear();
}

}  // namespace cuwhy::checks
