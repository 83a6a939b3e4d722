// Streams. Work runs at once, on the calling thread, unless something ahead of it cannot finish yet.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/handles.h"
#include "virtual_gpu/device/work/order.h"

namespace cuwhy::device {

using Clock = std::chrono::steady_clock;

enum class Progress : u8 {
  Done,
  Blocked,         // Behind another stream.
  OnHost,          // A host function is running.
  Stuck,           // A kernel spins on device memory.
  WaitingForHost,  // A kernel spins on memory that the host can write.
};

// One piece of a stream's work. Once done it can be run again, as part of a graph.
class Operation {
 public:
  virtual ~Operation() = default;
  virtual Progress advance() = 0;
  // Whether the latest `advance` changed memory that another kernel may be spinning on.
  virtual bool changed_memory() const { return false; }
  // If it spins, its next `advance` does not stop to wait for the host.
  virtual void expect_nothing_from_host() {}
  // Ends an operation that spins. Unless `proved`, something might yet have released it.
  virtual void give_up(bool /*proved*/) {}

  CallSite site;  // Filled in only if the operation outlives its call.
};

using SharedOperation = std::shared_ptr<Operation>;

struct Capture;

// For each stream of a capture, its last node that comes before some point.
using CaptureOrder = std::map<u64, u64>;

struct Stream : std::enable_shared_from_this<Stream> {
  u64 id = 0;
  int device = 0;
  bool legacy = false;
  bool blocking = true;  // Ordered with its device's legacy stream.
  int priority = 0;
  std::deque<SharedOperation> queue;
  std::shared_ptr<Capture> capture;
  CaptureOrder captured;
  CaptureOrder captured_before;  // As it was at its last node.
};

using SharedStream = std::shared_ptr<Stream>;

inline constexpr Handle kDefaultStream = 0;
inline constexpr Handle kLegacyStream = 1;
inline constexpr Handle kPerThreadStream = 2;
inline constexpr unsigned kNonBlockingStream = 1;

Status create_stream(Handle* out, unsigned flags, int priority);
Status destroy_stream(Handle handle);
// One that the program does not know of, and that the default stream does not wait for.
SharedStream hidden_stream(int device);
// Gives such a stream a handle for the length of a call.
Status with_handle(const SharedStream& stream, const std::function<Status(Handle)>& call);
// Null, with the refusal recorded, for a bad handle.
SharedStream find_stream(Handle handle);

// Whether new work on this stream would be executed before its call returns.
bool runs_at_once(const Stream& stream);

Status submit(Stream& stream, SharedOperation operation);
// For work that cannot wait on anything. If it runs later and fails, that is a fault of the device.
Status submit(Stream& stream, std::function<Status()> work);
// The same for cuBLAS and cuSPARSE, whose calls are counted.
Status submit_library_call(Handle stream, std::function<Status()> work);
// Runs on a thread of its own, without the machine's lock.
Status submit_host_function(Handle stream, std::function<void()> function);

// These return the device's fault, if it has one.
Status synchronize_stream(Handle handle);
Status query_stream(Handle handle);
Status synchronize_device();

// Waits for the stream, and leaves a fault where it is.
Status drain(Stream& stream);
// For work whose result the call itself returns.
Status execute_and_wait(Stream& stream, const std::function<Status()>& work);

// Unlike the program's own wait, this gives the host no order.
Status finish_queue(Stream& stream);

// A moment in a stream.
struct Stamp {
  bool reached = false;
  Clock::time_point time;
  VectorClock clock;
};

using SharedStamp = std::shared_ptr<Stamp>;

// For a stream whose earlier work is done.
Stamp reached_in(const Stream& stream);
SharedStamp stamp(Stream& stream);
// Orders the stream's later work behind that moment, if there is one.
Status wait_for_stamp(Stream& stream, const SharedStamp& awaited);

}  // namespace cuwhy::device
