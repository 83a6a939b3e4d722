// The driver's reports in the kernel log: when, on which GPU, and in which process.
#pragma once

#include <deque>
#include <set>

#include "inspect/triage/sighting.h"
#include "inspect/triage/timestamps.h"

namespace cuwhy::triage {

// Domain, bus and device.
using PciAddress = u64;

struct Xid {
  Sighting sighting;
  std::string number;
  std::string bus;  // As it was logged.
  std::optional<PciAddress> gpu;
  std::optional<int> pid;
  std::string process;
  std::optional<Timestamp> time;
  std::optional<Timestamp> log_end;  // The last time in its file.

  // It reports the GPU's own failure, whichever process met it. Other Xids are a process's.
  bool is_of_hardware() const { return !sighting.message->row.text("because").empty(); }
  bool is_aftermath() const { return sighting.message->role == Role::Peer; }
};

// Adds the Xid that starts at `sighting`, unless it repeats a recent one. The oldest make room.
void add_xid(std::deque<Xid>& xids, Sighting sighting);

// Adds the GPUs that follow "busId" in NCCL's lines, "bus id" in TensorFlow's, or the head of nvidia-smi's
// table.
void add_named_gpus(std::set<PciAddress>& gpus, std::string_view after);

}  // namespace cuwhy::triage
