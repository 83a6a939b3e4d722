// Gathers what each piece of a stream's work touches, for the origins of values and for the stream check.
#pragma once

#include <span>
#include <vector>

#include "virtual_gpu/device/work/order.h"
#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

// Regularly placed bytes: `width` of them at each point of a grid.
struct Axis {
  u64 count = 1;
  u64 step = 0;
};

// Sorts the axes, and drops those along which the bytes meet. Returns the width of a run without them.
u64 merge_axes(u64 width, std::vector<Axis>& axes);

// While one exists, this thread executes a piece of that stream's work.
class Executing {
 public:
  explicit Executing(const Stream& stream);
  ~Executing();
  Executing(const Executing&) = delete;
  Executing& operator=(const Executing&) = delete;

  // Null outside one.
  static Executing* current();

  // Hands `work` to those who want to know, and clears it.
  void conclude();

  const Stream& stream;
  Work work;

 private:
  Executing* outer_;
};

// Runs `execute` as a piece of the stream's work, and returns its result.
template <class Execute>
auto execute_in(const Stream& stream, Execute&& execute) {
  Executing executing(stream);
  const auto result = execute();
  executing.conclude();
  return result;
}

// Adds to the current work, if there is any. Memory that is not ours is passed over.
void note_touch(u64 address, u64 width, std::span<const Axis> axes, Use use, Elements elements = {});
void note_values(Values values);

void forget_allocation(u64 address);

}  // namespace cuwhy::device
