// What a recorded process keeps in the session's folder. The process maps these files and the cuwhy process
// reads them afterwards, so nothing is lost however the process ends.
//
//   rings/STEM.ring                 a `Ring`; STEM is HOST-PID-XXXXXX
//   rings/STEM.batch-N              what the ring lacks of step N's batch, written at a fault's first sign
//   rings/STEM.manifest-N           its manifest, if the ring has none of that batch
//   rings/STEM.values               the values that broke a rule, 8 bytes each
//   rings/STEM.capture.{json,data}  the draft of a bundle, under --capture
//   rings/STEM.capture.txt          why a call could not be captured
//   markers/STEM                    a `MarkerPage` for each context, which the GPU writes
//   markers-at-exception/STEM       its copy from while the driver halted the GPU, under --exception-log
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::recorder {

inline constexpr const char* kFolderVariable = "CUWHY_RECORDING";
inline constexpr const char* kCaptureVariable = "CUWHY_CAPTURE";
inline constexpr const char* kFromStepVariable = "CUWHY_CAPTURE_FROM_STEP";
inline constexpr const char* kGuardVariable = "CUWHY_GUARD";  // The budget in bytes, or 0 for the default.
inline constexpr const char* kWithoutVariable = "CUWHY_WITHOUT";
inline constexpr const char* kRingsFolder = "rings";
inline constexpr const char* kMarkersFolder = "markers";
inline constexpr const char* kMarkersAtExceptionFolder = "markers-at-exception";
inline constexpr const char* kRingSuffix = ".ring";
inline constexpr const char* kSpillSuffix = ".batch-";
inline constexpr const char* kSpilledManifestSuffix = ".manifest-";
inline constexpr const char* kValuesSuffix = ".values";
inline constexpr const char* kCaptureSuffix = ".capture";
inline constexpr const char* kRefusalSuffix = ".capture.txt";

// The file in another of the session's folders that belongs to "SESSION/rings/STEM".
inline std::string path_in(const char* folder, const std::string& stem) {
  const size_t slash = stem.rfind('/');
  return stem.substr(0, slash) + "/../" + folder + stem.substr(slash);
}

// What `--without` can name.
inline constexpr const char* kRules = "rules";
inline constexpr const char* kGraphMarkers = "graph-markers";
inline constexpr const char* kGuardPages = "guard-pages";

inline constexpr u64 kRingFormat = 0x03'67'6e'69'72'79'68'77;  // "whyring" and the version, 3.
inline constexpr size_t kLaunches = 1 << 14;
inline constexpr size_t kLanes = 256;
inline constexpr size_t kGraphLanes = 512;
inline constexpr size_t kContexts = 32;
inline constexpr size_t kTableBytes = 8 << 20;
inline constexpr size_t kBatches = 4;
inline constexpr size_t kBatchBytes = 1 << 20;
inline constexpr u16 kNoLane = 0xffff;

// The place in `Ring::table` of a u32 size and that many bytes. 0 is the empty text.
using Text = u32;

enum class Kind : u32 { Kernel, Graph, Library, Wait, Host };

// A place in the program that gives the GPU work. In the table, a `Text` for each `SiteFrame` follows it.
struct Site {
  Kind kind;
  Text name;  // A kernel's, mangled, or a function's.
  Text operator_name;
  Text phase;
  Text forward;  // In the backward pass, the `Site` of the forward pass that this step belongs to.
};

struct SiteFrame {
  u64 offset;
  Text binary;
  Text file;
  Text function;
  i32 line;
  i32 column;
  i32 end_column;
};

// One that is captured in a graph is in the table, and has no sequence, step or lane.
struct Launch {
  u64 sequence;  // From 1. Written last; 0 while the rest changes.
  u64 stream;
  u64 step;  // Of the batch that it worked on.
  std::array<u32, 3> grid;
  std::array<u32, 3> block;
  u32 dynamic_shared_bytes;
  Text site;
  u16 lane;
  bool marked_late;           // It created its context, so both of its markers came after it.
  std::array<u8, 5> padding;  // So that equal launches have equal bytes.
};

// A stream tells how far it has come by writing the low half of these to its lane's marker.
constexpr u64 started(u64 sequence) { return 2 * sequence; }
constexpr u64 finished(u64 sequence) { return 2 * sequence + 1; }

// The whole of what a marker holds, in a lane whose latest launch is `last`.
constexpr u64 progress_from(u64 last, u32 marker) {
  return finished(last) - static_cast<u32>(static_cast<u32>(finished(last)) - marker);
}

// For a stream of a capture: the `Launch` that it is running in a replay, or 0.
using GraphMarkers = std::array<Text, kGraphLanes>;

struct alignas(4096) MarkerPage {
  std::array<u32, kLanes> markers;
  GraphMarkers in_graphs;
};

// One stream of one context.
struct Lane {
  u64 last;  // The sequence of its latest launch; 0 if it is unused.
  u32 context;
  u32 copy;  // Of its marker, for a page that is not in the file.
};

struct Context {
  i32 device;
  u32 arch;  // 10 x major + minor.
  u32 multiprocessors;
  bool page_is_in_file;
  u64 memory;
  std::array<u32, 3> pci;  // Domain, bus and device.
  GraphMarkers in_graphs;  // A copy from the time of a fault.
};

struct Batch {
  u64 step;  // Written last; 0 while the rest changes.
  u64 manifest_size;
  u64 data_size;  // Of the whole pieces that follow the manifest.
  std::array<char, kBatchBytes> bytes;
};

struct Fault {
  i32 error;  // 0 until a call has returned one that ends its context.
  i32 device;
  i64 time;   // In nanoseconds since 1970.
  Text site;  // That was told of it.
};

// An argument that broke its operator's rule.
struct BrokenRule {
  i64 time;          // 0 if there is none.
  Text description;  // JSON; python/cuwhy/ops/observers/on_device.py writes it.
  Text site;
  u64 step;
  u64 first;        // The first bad element, counted in the order of its indices.
  u64 count;        // Of the bad elements.
  u64 first_saved;  // The element that the file of values starts with.
  // For when that cannot be written: some around the first bad one, as i64 or double.
  u64 first_nearby;
  std::array<u64, 64> nearby;
  bool in_graph;
  bool is_from_batch;  // It lay where a batch's tensor was copied to.
};

struct GuardedTensor {
  u64 address;
  u64 size;
  Text allocated;  // A `Site`.
  Text freed;      // Likewise; 0 while it lives.
  Text name;       // Three lines: its variable, its type and shape, and the size that it had with that shape.
  bool has_pages;  // Unmapped ones, on both sides.
};

// A red zone that was written, or a copy that goes outside live memory.
struct Overrun {
  enum class Copy : u8 { None, Writes, Reads };

  i64 time;  // 0 if there is none.
  GuardedTensor tensor;
  i64 first;  // The lowest and the highest byte that changed, from the tensor's start.
  i64 last;
  Launch launch;                // Next to which the zone was checked.
  bool before_launch;           // It was so already.
  bool is_argument;             // Of that launch.
  bool is_alone;                // No other stream had been used.
  bool by_sweep;                // Found next to no launch, as its memory was given back or the process ended.
  Copy copy;                    // Of one, `launch` has only the site and the step.
  std::array<Text, 5> earlier;  // The sites of the launches before it, the latest first.
};

// An argument of a launch that was running at the fault.
struct GuardedArgument {
  u64 sequence;
  Text in_graph;  // The `Launch`, if it has no sequence.
  GuardedTensor tensor;
};

struct GuardTally {
  u64 with_pages;
  u64 with_zones_only;
  u64 over_budget;
  u64 in_graphs;
  u64 of_other_kinds;
  u64 peers_arguments;          // Whose zones were not checked.
  u64 peers_arguments_unasked;  // Before the program had enabled any peer access.
  u64 shares_refused;           // With other processes.
  i32 pages_refused;            // The driver's error.
};

struct Ring {
  u64 format;
  i32 rank;  // -1 without a launcher.
  i32 gpus;
  u64 launches;
  u64 library_calls;     // Of those.
  u64 refused_launches;  // Of the others.
  u64 copies;
  i32 refusal;              // The error of the latest.
  u64 step;                 // How many batches the process has loaded.
  u64 latest_copied_step;   // Of the batches that were seen to go to the GPU.
  i32 markers_refused;      // The driver's error.
  i32 own_kernels_refused;  // Likewise.
  bool exited;
  bool dumps_core;  // The driver is set to, at an exception.
  // And to go on. Later work then runs, and its markers overtake the fault.
  bool runs_past_exceptions;
  bool lost_launches;  // The recorder itself failed on some.
  Text python;         // The interpreter's path.
  std::array<Lane, kLanes> lanes;
  Fault fault;
  BrokenRule broken_rule;     // The first that the GPU found.
  BrokenRule suspected_rule;  // The latest that the host found. It counts only if that call then faults.
  Overrun overrun;
  GuardTally guard;
  std::array<GuardedArgument, 32> guarded_arguments;
  std::array<Context, kContexts> contexts;
  alignas(sizeof(Launch)) std::array<Launch, kLaunches> ring;
  std::array<Batch, kBatches> batches;
  std::array<char, kTableBytes> table;
};

// The errors after which a context can no longer be used. The runtime and the driver number them alike.
struct StickyError {
  enum class Source : u8 { Work, Hardware, PeerOrHardware, Outside };

  int number;
  std::string_view name;
  std::string_view deed;
  Source source = Source::Work;
};

inline constexpr auto kStickyErrors = std::to_array<StickyError>({
    {214, "cudaErrorECCUncorrectable", "met an uncorrectable ECC error", StickyError::Source::Hardware},
    {220, "cudaErrorNvlinkUncorrectable", "met an uncorrectable NVLink error", StickyError::Source::Hardware},
    {226, "cudaErrorContained", "met an error that the GPU contained", StickyError::Source::PeerOrHardware},
    {700, "cudaErrorIllegalAddress", "accessed an illegal address"},
    {702, "cudaErrorLaunchTimeout", "ran into the time limit"},
    {710, "cudaErrorAssert", "failed an assertion"},
    {714, "cudaErrorHardwareStackError", "overran or corrupted its stack"},
    {715, "cudaErrorIllegalInstruction", "met an illegal instruction"},
    {716, "cudaErrorMisalignedAddress", "accessed a misaligned address"},
    {717, "cudaErrorInvalidAddressSpace", "used an address of the wrong space"},
    {718, "cudaErrorInvalidPc", "jumped to an invalid address"},
    {719, "cudaErrorLaunchFailure", "failed for an unspecified reason"},
    {721, "cudaErrorTensorMemoryLeak", "left tensor memory allocated"},
    {810, "cudaErrorMpsClientTerminated", "was ended by the MPS server", StickyError::Source::Outside},
    {911, "cudaErrorExternalDevice", "was ended by an error in a device outside CUDA",
     StickyError::Source::Outside},
});

// Null for any other result.
constexpr const StickyError* sticky_error(int number) {
  for (const StickyError& error : kStickyErrors) {
    if (error.number == number) return &error;
  }
  return nullptr;
}

}  // namespace cuwhy::recorder
