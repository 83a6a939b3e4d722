#include "inspect/recording/guarded.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <sstream>

#include "core/support/text.h"

namespace cuwhy::recorder {
namespace {

constexpr size_t kMostListed = 6;

struct Words {
  std::string name;         // "`rows`", "a 2048-byte allocation".
  std::string description;  // "`rows`, float32[4, 128]".
  i64 element_size = 1;
};

Words words_for(const Snapshot& snapshot, const GuardedTensor& tensor) {
  std::istringstream lines{std::string(snapshot.text(tensor.name))};
  std::string name;
  std::string kind;
  u64 size = 0;
  if (!(std::getline(std::getline(lines, name), kind) >> size)) {
    const std::string unnamed = fmt::format("an allocation of {}", byte_size(tensor.size));
    return {unnamed, unnamed};
  }
  // "float32[4, 128]"
  const size_t bits = kind.find_first_of("123456789[");
  const i64 element_size = bits == std::string::npos ? 1 : std::strtol(kind.c_str() + bits, nullptr, 10) / 8;
  // Its shape is that of the first launch from this line.
  return {fmt::format("`{}`", name),
          fmt::format("`{}`, {}", name, size == tensor.size ? kind : byte_size(tensor.size)),
          std::clamp<i64>(std::bit_floor(static_cast<u64>(element_size)), 1, 16)};
}

void add_story(Finding& finding, const Snapshot& snapshot, const GuardedTensor& tensor,
               std::string message = "") {
  finding.related.push_back(
      {.role = "allocation", .stack = snapshot.place(tensor.allocated).stack, .message = std::move(message)});
  if (tensor.freed != 0)
    finding.related.push_back({.role = "free", .stack = snapshot.place(tensor.freed).stack});
}

void name_suspects(Finding& finding, const Snapshot& snapshot, const std::vector<GuardedTensor>& tensors) {
  if (tensors.size() == 1) {
    finding.memory = words_for(snapshot, tensors[0]).description;
    return add_story(finding, snapshot, tensors[0]);
  }
  finding.memory = fmt::format("one of these {}:", tensors.size());
  for (size_t i = 0; i < std::min(tensors.size(), kMostListed); ++i)
    add_story(finding, snapshot, tensors[i], words_for(snapshot, tensors[i]).description);
}

Verdict describe_copy(const Snapshot& snapshot, const Overrun& overrun) {
  const GuardedTensor& tensor = overrun.tensor;
  Verdict verdict{.finding = {.code = tensor.freed != 0 ? Code::UseAfterFree : Code::OutOfBounds},
                  .time = overrun.time,
                  .step = overrun.launch.step};
  Finding& finding = verdict.finding;
  const Place place = snapshot.place(overrun.launch.site);
  place_at(finding, place);
  name_suspects(finding, snapshot, {tensor});
  const bool reads = overrun.copy == Overrun::Copy::Reads;
  const u64 size = static_cast<u64>(overrun.last) - static_cast<u64>(overrun.first) + 1;
  const std::string where = tensor.freed != 0    ? "of memory that had been freed"
                            : overrun.first >= 0 ? "past the end of " + finding.memory
                                                 : "before the start of " + finding.memory;
  finding.message = fmt::format("`{}`{} was asked to {} {} {}", place.name, in_operator(place),
                                reads ? "read" : "write", byte_size(size), where);
  if (size > std::numeric_limits<i64>::max())
    finding.notes.emplace_back("such a size is most likely a negative number");
  finding.access = Access{.kind = reads ? "read" : "write",
                          .space = "global",
                          .size = size,
                          .address = tensor.address + static_cast<u64>(overrun.first),
                          .offset = overrun.first,
                          .allocation_size = tensor.size};
  return verdict;
}

}  // namespace

Verdict describe_overrun(const Snapshot& snapshot) {
  const Overrun& overrun = snapshot.ring().overrun;
  if (overrun.copy != Overrun::Copy::None) return describe_copy(snapshot, overrun);
  const GuardedTensor& tensor = overrun.tensor;
  Verdict verdict{.finding = {.code = Code::OutOfBounds},
                  .time = overrun.time,
                  .step = overrun.launch.step,
                  .lane = overrun.launch.lane,
                  .is_in_graph = overrun.launch.sequence == 0 && !overrun.by_sweep};
  Finding& finding = verdict.finding;
  const Words words = words_for(snapshot, tensor);
  // Some bytes of an element may have kept their value.
  const i64 first = overrun.first & -words.element_size;
  const i64 last = overrun.last | (words.element_size - 1);
  const bool is_after = first >= 0;
  const std::string deed =
      fmt::format("wrote {} of {}", is_after ? "past the end" : "before the start", words.name);
  const u64 changed = static_cast<u64>(last) - static_cast<u64>(first) + 1;
  const u64 distance = is_after ? static_cast<u64>(first) - tensor.size : -static_cast<u64>(first);
  finding.memory =
      fmt::format("{} {} {}", byte_size(distance), is_after ? "after" : "before", words.description);
  add_story(finding, snapshot, tensor);
  finding.access = Access{.kind = "write",
                          .space = "global",
                          .size = changed,
                          .address = tensor.address + static_cast<u64>(first),
                          .offset = first,
                          .allocation_size = tensor.size};
  if (overrun.before_launch) {
    finding.message = "earlier work " + deed;
    if (overrun.by_sweep) {
      finding.notes.emplace_back("it was found only as the memory was given back, or the process ended");
    } else {
      relate(finding, snapshot, overrun.launch.site, "next", "it had happened before {}");
    }
    for (const Text site : overrun.earlier) {
      if (site != 0) relate(finding, snapshot, site, "previous", "among the launches before that was {}");
    }
    finding.notes.emplace_back(
        "it may be a copy, a kernel that reads its pointers from memory, or one on another GPU");
  } else {
    const Place place = snapshot.place(overrun.launch.site);
    place_at(finding, place);
    const bool is_sure = overrun.is_argument || overrun.is_alone;
    finding.message =
        fmt::format("{}{} {}", title_of(place), is_sure ? "" : ", or work that ran beside it,", deed);
    finding.notes.push_back(launch_text(snapshot, overrun.launch, place.kind));
  }
  finding.notes.emplace_back(
      "those are the bytes of a red zone that changed; without `--guard` they would be other data");
  return verdict;
}

void explain_by_guard_pages(Finding& finding, const Snapshot& snapshot, u64 sequence, Text in_graph,
                            std::string_view title) {
  constexpr int kIllegalAddress = 700;
  if (snapshot.ring().fault.error != kIllegalAddress) return;
  std::vector<GuardedTensor> freed;
  std::vector<GuardedTensor> live;
  for (const GuardedArgument& argument : snapshot.ring().guarded_arguments) {
    if (argument.tensor.has_pages && argument.sequence == sequence && argument.in_graph == in_graph)
      (argument.tensor.freed != 0 ? freed : live).push_back(argument.tensor);
  }
  if (!freed.empty()) {
    finding.code = Code::UseAfterFree;
    finding.message =
        fmt::format("{} was given memory that had been freed, and accessed an illegal address", title);
    name_suspects(finding, snapshot, freed);
    if (!live.empty())
      finding.notes.emplace_back(
          "if it never follows that pointer, another of its pointers or indices is wrong");
  } else if (!live.empty()) {
    finding.code = Code::OutOfBounds;
    finding.message =
        fmt::format("{} accessed an illegal address, most likely past the end of {}", title,
                    live.size() == 1 ? words_for(snapshot, live[0]).name : "one of its tensors");
    name_suspects(finding, snapshot, live);
    finding.notes.emplace_back(
        "an unmapped page follows each guarded tensor; a wild index or pointer would fault too");
    if (live.size() > 1)
      finding.help.emplace_back(
          "if it is a write within 1 KiB of a tensor, `--guard --without guard-pages` tells the tensor and "
          "the bytes; `cuwhy run` does for any access");
  }
}

std::vector<Unchecked> gaps_of_guard(const GuardTally& tally) {
  std::vector<Unchecked> gaps;
  const auto add = [&](u64 count, const char* name, std::string reason, const char* help) {
    if (count != 0)
      gaps.push_back(
          {.name = name, .reason = std::move(reason), .help = help, .executed = true, .count = count});
  };
  add(tally.with_zones_only, "allocations without guard pages",
      tally.pages_refused != 0
          ? fmt::format("the driver refused the pages, with error {}", tally.pages_refused)
          : "they had only red zones, which show no read, no use after free and no write beyond 1 KiB",
      tally.pages_refused != 0 ? "" : "raise `--guard-memory`");
  add(tally.over_budget, "unguarded allocations", "the guard's memory was used up", "raise `--guard-memory`");
  add(tally.in_graphs, "allocations inside CUDA graphs",
      "a graph has memory of its own, which is not guarded", "run the program without graphs");
  add(tally.of_other_kinds, "allocations of other kinds",
      "managed and mapped memory, pools of the program's own, cudaMalloc3D and cuMemAllocPitch have no guard",
      "`cuwhy run` checks them");
  add(tally.peers_arguments, "small overruns of another GPU's memory",
      "a launch checks its red zones only if it has guard pages, and not in a CUDA graph",
      "`cuwhy run --gpus` checks them");
  if (tally.peers_arguments_unasked != 0) {
    gaps.push_back(
        {.name = "launches that were given another GPU's memory",
         .reason =
             "no peer access was enabled, so they may fault without the guard, whose pages any GPU may reach",
         .help = "move the data to the kernel's GPU, or call cudaDeviceEnablePeerAccess",
         .count = tally.peers_arguments_unasked});
  }
  if (tally.shares_refused != 0) {
    gaps.push_back({.name = "sharing GPU memory with another process",
                    .reason = "guarded memory cannot be shared, so the program's call was refused",
                    .help = "record it without `--guard`",
                    .count = tally.shares_refused});
  }
  return gaps;
}

}  // namespace cuwhy::recorder
