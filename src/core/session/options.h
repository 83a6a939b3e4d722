// What `cuwhy run` tells the processes that it starts.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::session {

enum class Ops : u8 { Auto, Kernels, Host };

inline constexpr auto kOpsNames = std::to_array<std::string_view>({"auto", "kernels", "host"});

// Which batches `cuwhy scan` gives the model.
enum class Scan : u8 { None, NewOnes, AllInEvaluation, All };

inline constexpr auto kScanNames = std::to_array<std::string_view>({"", "new", "all-in-evaluation", "all"});

enum class Check : u8 { Memory, Init, Race, Streams, Nan, Leaks };

inline constexpr auto kCheckNames =
    std::to_array<std::string_view>({"memory", "init", "race", "streams", "nan", "leaks"});

// A bit for each check. The memory checks are always among them: they keep the virtual device itself safe.
struct Checks {
  u32 bits = 1;

  bool has(Check check) const { return (bits >> static_cast<u32>(check) & 1) != 0; }
  void add(Check check) { bits |= 1U << static_cast<u32>(check); }
  std::vector<std::string> names() const;
};

inline constexpr int kMostGpus = 16;

struct Options {
  Ops ops = Ops::Auto;
  Checks checks;
  bool like_hardware = false;
  bool recorded = false;  // The program runs on its own GPUs, under `cuwhy record`.
  Scan scan = Scan::None;
  u64 most_batches = 100'000;  // That a scan reads of a data set with no length.
  int gpus = 1;
  u64 gpu_memory = u64{24} << 30;
  int gpu_arch = 80;            // 10 x major + minor.
  bool names_gpu_arch = false;  // The user chose it, so code that such a GPU cannot run is refused.
  bool autotunes = false;       // Every configuration of an autotuner is run, and not only the first.
  u32 multiprocessors = 0;      // 0 for those of a common GPU of that architecture.
  u64 step_limit = u64{1} << 32;
  bool gpus_follow_launcher = false;  // If the user named no number, each of torchrun's workers gets a GPU.
};

// The options of the session that this process runs in; the defaults outside one.
const Options& options();

// The text of options.json: {"ops": "auto", "gpus": 1, ...}, with the members' names as keys.
std::string options_text(const Options& options);

}  // namespace cuwhy::session
