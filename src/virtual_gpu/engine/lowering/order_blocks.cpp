// The order is reverse post-order with two changes: a loop's blocks are consecutive, and it has one last
// block that leads back. So no thread leaves a loop, or starts its next turn, ahead of the others.
#include <algorithm>

#include "virtual_gpu/engine/lowering/lower.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kNone = BasicBlock::kNone;

class RoutineOrder {
 public:
  explicit RoutineOrder(KernelIr& ir) : ir_(ir), program_(ir.program) {}

  std::vector<u32> order(u32 entry) {
    std::vector<u32> blocks = reverse_post_order(entry);
    if (add_latches(blocks)) {
      for (const u32 block : blocks) rank_[block] = kNone;
      blocks = reverse_post_order(entry);
    }
    // A block's key is the ranks of the heads of the loops around it, outermost first, and then its own.
    std::vector<std::vector<u32>> keys(blocks.size());
    const auto sources = sources_by_rank(blocks);
    for (u32 head = 0; head < blocks.size(); ++head) {
      mark_loop(head, sources, keys);
      keys[head].push_back(head);
    }
    std::sort(blocks.begin(), blocks.end(), [&](u32 a, u32 b) { return keys[rank_[a]] < keys[rank_[b]]; });
    return blocks;
  }

 private:
  std::vector<u32> reverse_post_order(u32 entry) {
    rank_.resize(program_.blocks.size(), kNone);
    std::vector<u32> order;
    std::vector<std::pair<u32, bool>> stack{{entry, false}};
    while (!stack.empty()) {
      const auto [block, leaving] = stack.back();
      stack.pop_back();
      if (leaving) order.push_back(block);
      if (leaving || rank_[block] != kNone) continue;
      rank_[block] = 0;
      stack.emplace_back(block, true);
      const size_t first = stack.size();
      for_each_edge(program_, block, [&](u32 target) { stack.emplace_back(target, false); });
      // The branch target is visited first, which puts the block that follows in the text first.
      std::reverse(stack.begin() + static_cast<i64>(first), stack.end());
    }
    std::reverse(order.begin(), order.end());
    for (u32 rank = 0; rank < order.size(); ++rank) rank_[order[rank]] = rank;
    return order;
  }

  std::vector<std::vector<u32>> sources_by_rank(const std::vector<u32>& blocks) {
    std::vector<std::vector<u32>> sources(blocks.size());
    for (const u32 block : blocks) {
      for_each_edge(program_, block, [&](u32 target) { sources[rank_[target]].push_back(rank_[block]); });
    }
    return sources;
  }

  bool add_latches(const std::vector<u32>& blocks) {
    const size_t before = program_.blocks.size();
    const auto sources = sources_by_rank(blocks);
    for (u32 head = 0; head < blocks.size(); ++head) {
      std::vector<u32> ends;
      for (const u32 source : sources[head]) {
        if (source >= head) ends.push_back(blocks[source]);
      }
      // Only a jump or a branch counts a loop's turns.
      if (ends.empty() || (ends.size() == 1 && program_.blocks[ends[0]].end != BasicBlock::End::Handled))
        continue;
      const u32 latch = ir_.new_block();
      program_.blocks[latch] = {.next = blocks[head], .position = program_.blocks[ends.back()].position};
      for (const u32 end : ends) {
        for_each_edge(program_, end, [&](u32& target) { target = target == blocks[head] ? latch : target; });
      }
    }
    return program_.blocks.size() > before;
  }

  // The loop is what leads to an edge back to `head` without passing it.
  static void mark_loop(u32 head, const std::vector<std::vector<u32>>& sources,
                        std::vector<std::vector<u32>>& keys) {
    std::vector<u32> pending = sources[head];
    while (!pending.empty()) {
      const u32 block = pending.back();
      pending.pop_back();
      if (block <= head || (!keys[block].empty() && keys[block].back() == head)) continue;
      keys[block].push_back(head);
      pending.insert(pending.end(), sources[block].begin(), sources[block].end());
    }
  }

  KernelIr& ir_;
  Program& program_;
  std::vector<u32> rank_;
};

// `bra` after `@p bra` leaves an empty block, and an empty block in front of `ret` would delay an exit.
void skip_empty_blocks(Program& program) {
  constexpr int kLongestChain = 8;
  for (u32 from = 0; from < program.blocks.size(); ++from) {
    for_each_edge(program, from, [&](u32& target) {
      for (int step = 0; step < kLongestChain; ++step) {
        const BasicBlock& block = program.blocks[target];
        if (block.end != BasicBlock::End::Jump || block.first_op != block.end_op ||
            block.gather != BasicBlock::Gather::None)
          break;
        target = block.next;
      }
    });
  }
}

}  // namespace

void order_blocks(KernelIr& ir) {
  Program& program = ir.program;
  skip_empty_blocks(program);
  // Functions come before their callers, so that a call is finished before anything after it runs.
  std::vector<u32> order;
  RoutineOrder routine_order(ir);
  for (size_t number = program.routines.size(); number-- > 0;) {
    Routine& routine = program.routines[number];
    const std::vector<u32> blocks = routine_order.order(routine.entry);
    routine.entry = order.size();
    order.insert(order.end(), blocks.begin(), blocks.end());
    routine.end = order.size();
  }
  std::vector<u32> place(program.blocks.size(), kNone);
  for (u32 number = 0; number < order.size(); ++number) place[order[number]] = number;
  std::vector<BasicBlock> ordered;
  for (const u32 block : order) {
    for_each_edge(program, block, [&](u32& target) { target = place[target]; });
    ordered.push_back(program.blocks[block]);
  }
  program.blocks = std::move(ordered);
}

}  // namespace cuwhy::engine
