// Checks red zones on the GPU, just before a launch and just after it, so that a change is that launch's
// doing.
#pragma once

#include "preload/recorder/guard/allocator.h"
#include "preload/recorder/own_kernels.h"
#include "preload/recorder/work.h"

namespace cuwhy::recorder {

class ZoneChecks {
 public:
  // Picks the tensors: the work's arguments, and then the newest. If an argument was freed, its pages are
  // unmapped first, which waits for the GPU; so the caller holds no lock.
  ZoneChecks(Recording& recording, const KnownContext& context, const Work& work, Text site, bool in_graph);
  ZoneChecks(const ZoneChecks&) = delete;
  ~ZoneChecks();

  // `launch` is its sequence, or in a graph its `Launch`.
  void check_before(u64 launch);
  void check_after() const noexcept;

  static constexpr u32 kNoWord = ~u32{0};

  struct Tensor {
    GuardedContext* owner;
    SharedSlot slot;
    GuardedTensor facts;
    u32 word = kNoWord;  // Of the arguments.
    bool is_argument = false;
    bool may_be_stale = false;
    bool is_checked = false;
  };

 private:
  void pick_arguments(std::span<const ArgumentWord> words);
  void pick_freed_pointees(GuardedContext& owner, const Slot& table);
  void unmap_freed(const Work& work);
  void hold_peers(Tensor& tensor, const KnownContext& user);
  void hold(GuardedContext& context);
  void name_arguments(const Work& work, Text site);
  void check(u64 ticket) const noexcept;

  Recording& recording_;
  const OwnKernels* kernels_ = nullptr;
  Handle stream_;
  bool in_graph_;
  u64 launch_ = 0;
  std::vector<Tensor> tensors_;
};

// Given an address and a thread that waits, the three lines of `GuardedTensor::name`, or null. It takes the
// GIL.
using TensorNamer = const char* (*)(u64 address, u64 thread);
void set_tensor_namer(TensorNamer namer);

// Returns whether it is the process's first, which alone is kept.
bool keep_overrun(Recording& recording, const Overrun& overrun);
// The same for what the GPU has found.
bool collect_overrun(Recording& recording, const Witness& witness);
// At a fault, once the markers are copied.
void save_guarded_arguments(Recording& recording);

}  // namespace cuwhy::recorder
