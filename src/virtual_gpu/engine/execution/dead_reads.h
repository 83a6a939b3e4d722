// Exact bounds see what hardware forgives: kernels that load an element, test its index afterwards, and
// drop the value. This follows each such value through the block. If it comes to decide an address, a
// branch or a result, the read was a fault after all.
#pragma once

#include <unordered_map>
#include <vector>

#include "virtual_gpu/engine/execution/listener.h"

namespace cuwhy::engine {

class DeadReads : public Listener {
 public:
  void clear();
  // `load` reads `valid_bytes` inside its allocation, and the rest past the end.
  void follow(Block& block, const Op& load, const Fault& read, u64 valid_bytes);
  // Those that nothing has used so far.
  const std::vector<Fault>& reads() const { return reads_; }

  // Loads and stores are followed here. Whatever else touches shared or local memory must say so, if any
  // such value rests there.
  bool rest_in_memory() const { return !bytes_.empty(); }
  void use(const Block& block, const Op& op, const u8* bytes, size_t size) const;
  void overwrite(const u8* bytes, size_t size);
  void copy(const u8* to, const u8* from, size_t size);
  // A recursive call keeps a lane's register at `place` until it returns.
  void save_register(Slot slot, u32 lane, const void* place);
  void restore_register(Slot slot, u32 lane, const void* place);

  void before(Block& block, const Op& op) override;
  void before_branch(Block& block, const BasicBlock& from) override;

 private:
  // 1 + an index into `reads_`, or 0 for a value that owes nothing to any.
  using Mark = u32;

  Mark mark_of(Slot slot, u32 lane) const;
  Mark mark_of(const u8* byte) const;
  void set_mark(Slot slot, u32 lane, Mark mark);
  void set_mark(const u8* byte, Mark mark);
  Mark lanewise_mark(const Block& block, const Op& op, u32 lane) const;
  void follow_memory(Block& block, const Op& op, u32 lane);
  void follow_shuffle(Block& block, const Op& op);
  void require_unmarked(Mark mark, u32 position) const;

  std::vector<Fault> reads_;
  std::unordered_map<u32, std::vector<Mark>> registers_;
  std::unordered_map<const u8*, Mark> bytes_;  // Of shared and local memory.
};

}  // namespace cuwhy::engine
