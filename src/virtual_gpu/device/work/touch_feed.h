// Gathers the bytes that one worker touches. Most accesses continue the one before, and cost an addition
// here.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "virtual_gpu/device/work/touch.h"
#include "virtual_gpu/engine/memory_observer.h"

namespace cuwhy::device {

Use use_for(engine::ByteFeed::Manner manner);

// What all workers have done to one allocation, in one way.
class TouchedBytes {
 public:
  explicit TouchedBytes(u64 size) : size_(size) {}

  ByteMarks& marks();
  // Joins what can be joined, and leaves only a few of them unmarked. They count from the allocation's start.
  void compact(std::vector<engine::Stripes>& stripes, size_t most);
  // Once no worker runs.
  void hand_in(const std::vector<engine::Stripes>& stripes);
  ByteSet all();

 private:
  const u64 size_;
  std::once_flag has_marks_;
  std::optional<ByteMarks> marks_;
  std::vector<engine::Stripes> handed_in_;
};

class TouchFeed final : public engine::ByteFeed {
 public:
  using Finder = std::function<TouchedBytes&(const memory::Extent&, Use)>;

  TouchFeed(const memory::AddressSpace& memory, Finder find) : memory_(memory), find_(std::move(find)) {}

  void add(const engine::Stripes& stripes, Manner manner) override;
  void add(const u64* addresses, const engine::ActiveLanes& active, u64 offset, u32 size,
           Manner manner) override;
  void hand_in();

 private:
  struct Log {
    u64 address = 0;
    u64 size = 0;
    TouchedBytes* shared = nullptr;
    u8* cells = nullptr;
    std::vector<engine::Stripes> stripes;
  };

  // Null if the address is in no allocation.
  Log* log_for(u64 address, Use use);
  static void append(Log& log, const engine::Stripes& next);
  template <u32 Size>
  static bool mark_cells(Log& log, const u64* addresses, u64 offset);
  void add_warp(const u64* addresses, u32 lanes, u64 offset, u32 size, Manner manner);

  const memory::AddressSpace& memory_;
  Finder find_;
  std::array<Log*, 64> recent_{};
  std::map<std::pair<u64, Use>, Log> logs_;
};

}  // namespace cuwhy::device
