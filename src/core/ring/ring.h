// What a recorded process keeps in the session's folder. The process maps these files and the cuwhy process
// reads them afterwards, so nothing is lost however the process ends.
//
//   rings/STEM.ring               a `Ring`; STEM is HOST-PID-XXXXXX
//   rings/STEM.batch-N            the tensors of slot N that did not fit in it, written at a fault
//   rings/STEM.capture.{json,data}  the draft of a bundle, under --capture
//   rings/STEM.capture.txt        why a call could not be captured
//   markers/STEM                  a `MarkerPage` for each context, which the GPU writes
#pragma once

#include <array>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::recorder {

inline constexpr const char* kFolderVariable = "CUWHY_RECORDING";
inline constexpr const char* kCaptureVariable = "CUWHY_CAPTURE";
inline constexpr const char* kFromStepVariable = "CUWHY_CAPTURE_FROM_STEP";
inline constexpr const char* kRingsFolder = "rings";
inline constexpr const char* kMarkersFolder = "markers";
inline constexpr const char* kRingSuffix = ".ring";
inline constexpr const char* kSpillSuffix = ".batch-";
inline constexpr const char* kCaptureSuffix = ".capture";
inline constexpr const char* kRefusalSuffix = ".capture.txt";

inline constexpr u64 kRingFormat = 0x01'67'6e'69'72'79'68'77;  // "whyring" and the version, 1.
inline constexpr size_t kLaunches = 1 << 14;
inline constexpr size_t kLanes = 256;
inline constexpr size_t kContexts = 32;
inline constexpr size_t kTableBytes = 8 << 20;
inline constexpr size_t kBatches = 4;
inline constexpr size_t kBatchBytes = 1 << 20;
inline constexpr u16 kNoLane = 0xffff;

// The place in `Ring::table` of a u32 size and that many bytes. 0 is the empty text.
using Text = u32;

enum class Kind : u32 { Kernel, Graph, Library, Wait };

// A place in the program that gives the GPU work. In the table, a `Text` for each `SiteFrame` follows it.
struct Site {
  Kind kind;
  Text name;  // A kernel's, mangled, or a function's.
  Text operator_name;
  Text phase;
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

struct Launch {
  u64 sequence;  // From 1. Written last; 0 while the rest changes.
  u64 stream;
  u64 step;
  std::array<u32, 3> grid;
  std::array<u32, 3> block;
  u32 dynamic_shared_bytes;
  Text site;
  Text call;          // What the running PyTorch function requires of its labels or ids, as JSON.
  u32 call_elements;  // How many of them it was given.
  u16 lane;
  bool marked_late;  // It created its context, so both of its markers came after it.
};

// A stream tells how far it has come by writing the low half of these to its lane's marker.
constexpr u64 started(u64 sequence) { return 2 * sequence; }
constexpr u64 finished(u64 sequence) { return 2 * sequence + 1; }

struct alignas(4096) MarkerPage {
  std::array<u32, kLanes> markers;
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

struct Ring {
  u64 format;
  i32 rank;  // -1 without a launcher.
  i32 gpus;
  u64 launches;
  u64 library_calls;     // Of those.
  u64 refused_launches;  // Of the others.
  i32 refusal;           // The error of the latest.
  u64 step;              // How many batches the process has loaded.
  i32 markers_refused;   // The driver's error.
  bool exited;
  bool lost_launches;  // The recorder itself failed on some.
  Text python;         // The interpreter's path.
  Fault fault;
  std::array<Context, kContexts> contexts;
  std::array<Lane, kLanes> lanes;
  std::array<Launch, kLaunches> ring;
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
