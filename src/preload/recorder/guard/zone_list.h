// The parameter of the kernel that checks red zones.
#pragma once

#include "preload/recorder/guard/heap.h"
#include "preload/recorder/own_kernels.h"

namespace cuwhy::recorder {

inline constexpr size_t kTensorsInACheck = 32;
// A ticket is a marker of the launch that it stands next to, with this bit in a graph, or else a sweep's.
inline constexpr u64 kInGraph = u64{1} << 63;
inline constexpr u64 kSweep = kInGraph - 2;

class ZoneList {
 public:
  struct Entry {
    u64 address;
    u64 size;
    Text allocated;
    Text name;
    u16 zone_after;
    u16 graph_number;
    bool is_argument;
    bool has_pages;
    u16 zone_key;
  };

  ZoneList(const OwnKernels& kernels, Handle stream, u64 ticket)
      : parameter_{kernels.witness_on_gpu, ticket}, kernel_(kernels.check_zones), stream_(stream) {}

  void add(const Slot& slot, const GuardedTensor& facts, bool is_argument = false, bool in_graph = false) {
    parameter_.entries[count_++] = {facts.address,
                                    facts.size,
                                    facts.allocated,
                                    facts.name,
                                    static_cast<u16>(slot.memory.zone_after),
                                    in_graph ? slot.graph_number : u16{0},
                                    is_argument,
                                    facts.has_pages,
                                    slot.memory.zone_key};
    if (count_ == kTensorsInACheck) launch();
  }

  // What is left of the list.
  void launch() {
    if (count_ != 0) launch_own(kernel_, count_, kOwnThreads, stream_, &parameter_);
    count_ = 0;
  }

 private:
  struct Parameter {
    u64 witness;
    u64 ticket;
    std::array<Entry, kTensorsInACheck> entries;
  };

  static_assert(sizeof(Parameter) == 1040 && sizeof(Entry) == sizeof(Witness::Zone::checked));

  Parameter parameter_;
  Handle kernel_;
  Handle stream_;
  u32 count_ = 0;
};

}  // namespace cuwhy::recorder
