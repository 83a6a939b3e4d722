// The state of all virtual GPUs, under one lock. Everything in this folder expects its caller to hold that
// lock, through a `Call`, unless it says otherwise.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "virtual_gpu/device/status.h"
#include "virtual_gpu/engine/heap.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

struct CallSite;

struct Gpu {
  int slot = 0;
  bool active = false;  // Whether its primary context exists.
  u64 peers = 0;        // A bit for each GPU whose memory it may use.
  u64 pool_peers = 0;   // The same, as granted by their memory pools.
  unsigned flags = 0;
  std::shared_ptr<engine::Heap> heap = std::make_shared<engine::Heap>();
  Status fault = Status::Success;  // Not yet handed to the program.
  // By cudaLimit. They are reported back, and only the sizes of the stack and the heap limit anything.
  std::array<u64, 7> limits = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
};

struct Machine {
  std::mutex mutex;
  memory::AddressSpace memory;
  std::vector<Gpu> gpus;  // The visible ones.
};

struct ThreadState {
  int device = 0;
  bool has_no_context = false;  // It has popped its last one, and made no call since that needs one.
  Status last_error = Status::Success;
  const char* call = "";
  const char* kernel = "";              // That this call launches, mangled.
  bool launches_by_chevrons = false;    // Between the end of <<<>>> and its launch.
  bool per_thread_stream = false;       // What stream 0 means in this call.
  const CallSite* work_site = nullptr;  // Set while queued work executes, to where it was submitted.
  bool runs_queued_work = false;  // Otherwise `work_site` is that of a graph's node, which runs at once.
};

// Starts the machine, which is never destroyed.
Machine& machine();
ThreadState& this_thread();
Gpu& current_gpu();
void enter_context();  // That of the current GPU.

enum class Needs : u8 {
  Nothing,  // Neither starts nor locks the machine.
  Gpu,
  Context,  // Also creates the current GPU's primary context.
  // As Gpu, but does nothing, successfully, in a forked child. PyTorch makes such calls when a worker drops
  // a tensor only because we have switched off its cache.
  Cleanup,
};

// The span of one API call.
class Call {
 public:
  Call(const char* name, Needs needs, bool per_thread_stream = false);
  ~Call();

  bool may_proceed() const { return may_proceed_; }
  Status status() const { return status_; }  // Of a call that may not proceed.

 private:
  std::unique_lock<std::mutex> lock_;
  bool may_proceed_ = true;
  Status status_ = Status::Success;
};

// Whether the program has made a real CUDA call. Needs no lock.
bool has_started();
// Whether the parent of this process had used CUDA when it forked. Needs no lock.
bool in_forked_child();

Status check_device(int device);

// Keeps the first fault until a call takes it.
void keep_fault(int device, Status fault);
Status take_fault(int device);

Status set_peer_access(int peer, bool enabled);

}  // namespace cuwhy::device
