// The compiled traces of one kernel, which all its launches and their threads share.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "virtual_gpu/engine/compiler/machine_code.h"
#include "virtual_gpu/engine/compiler/register_facts.h"

namespace cuwhy::engine {

struct Shortcut {
  LaneMask lanes;  // The threads that must be alive.
  Outcome outcome;
  std::unique_ptr<CodePages> code;
};

// A place at which shortcuts start.
struct Junction {
  static constexpr u32 kMostShortcuts = 8;

  // The oldest comes first. It is most likely that of the usual block, which a later one may fit more slowly.
  std::span<const Shortcut* const> shortcuts() const {
    const u32 ready = count;
    return {ready == 0 ? nullptr : list->data(), ready};
  }

  std::unique_ptr<std::array<const Shortcut*, kMostShortcuts>> list;
  std::atomic<u32> count = 0;
  std::atomic<u32> attempts = 0;
  // If a trace from here was cut short within its basic block: the op after the one that stopped it.
  std::atomic<u32> next_junction = 0;
};

constexpr u32 junction_number(Place place) { return place.block + place.op; }
inline size_t junction_count(const Program& program) { return program.blocks.size() + program.ops.size(); }

class ShortcutStore {
 public:
  // By number; null until something was compiled for blocks of this size.
  Junction* junctions(const LaunchConfig& config) const;

  // Tries to add a shortcut for the way that this block is about to go. False if another thread is compiling.
  bool compile(Place start, Block& block);

 private:
  struct Variant {
    Dim3 block;
    VectorUnit vectors;
    std::unique_ptr<Junction[]> junctions;
    const Variant* older;
  };

  Junction* add_variant(const LaunchConfig& config);

  std::atomic<const Variant*> newest_ = nullptr;
  std::mutex compiling_;
  std::optional<RegisterFacts> facts_;
  std::list<Variant> variants_;
  std::list<Shortcut> shortcuts_;
};

}  // namespace cuwhy::engine
