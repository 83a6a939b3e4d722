// What the Python layer needs of the device. Each function takes the machine's lock itself, if it must.
#pragma once

#include <span>

#include "virtual_gpu/device/status.h"
#include "virtual_gpu/device/work/nan_origins.h"
#include "virtual_gpu/device/work/touch.h"
#include "virtual_gpu/device/work/writers.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

// Waits for queued work on the allocation's device, then gives `AddressSpace::extent_at`.
memory::Extent settled_extent(u64 address);

const memory::AddressSpace& address_space();

// What becomes of this thread's operators. `Capturing` holds while any stream captures a graph.
enum class Mode : u8 { Eager, Capturing, Dry };
Mode thread_mode();

// The next call that reports errors on this device returns this cudaError_t, once.
void raise_fault(int device, int cuda_error);

// A host operator's place in its stream. `tensors` has for each: its address, its element size, Elements,
// Use, the number of its axes, their sizes, and their strides.
struct HostWork {
  // What becomes of the values that it reads, where the init check cares.
  enum class Reading : u8 { Other, Returned, Multiplied };

  const char* name;
  u64 stream;
  const u64* tensors;
  u64 length;
  int device;
  Reading reading;
  bool from_host;   // It copies from the host.
  bool host_waits;  // On a GPU, its call would return only when it is done.
  bool may_write_nan;
  bool has_infinite_scalar;
};

void note_host_work(const HostWork& work);
// The operator that has just started is plain arithmetic: see `watch_float_flags`.
void watch_next_operator();
// The error that the program's next launch would find and clear, of a call whose result it did not check.
Status take_pending_error();

// For the init check: Python has written these bytes, or will, outside a host operator.
void note_written_by_host(u64 address, u64 size);
// Fills an allocation that no work has used yet, and tells whether the values hold a NaN or an infinity.
bool fill_fresh(u64 address, std::span<const u8> values, Elements elements);
// As `AddressSpace::take_over`. Fails under the checks that have seen the allocation's own bytes already.
bool take_over(u64 address, std::span<u8> values, std::shared_ptr<void> lender);
// Whether there is room, and no error waits for this thread's next call.
bool can_allocate_quietly(int device, u64 size);
// As if so much were allocated and freed again. False if there is no room.
bool borrow_scratch(int device, u64 size);
// Whether the stream check still watches this pinned memory for changes.
bool is_being_copied(u64 address);

// As in work/nan_origins.h and work/writers.h, for any address in the allocation.
std::optional<Finding> non_finite_story_at(u64 address);
void report_non_finite_weight(u64 address);
void report_remaining_nans();
u64 writer_at(u64 address, bool keeps);
std::shared_ptr<const Writer> writer_numbered(u64 number);

}  // namespace cuwhy::device
