#include "preload/recorder/capture.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

#include "core/support/environment.h"
#include "core/support/text.h"
#include "preload/python_frames/with_gil.h"
#include "preload/recorder/guard/allocator.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/watch.h"
#include "virtual_gpu/bundle/limits.h"
#include "virtual_gpu/memory/address_space.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction synchronize("cuStreamSynchronize");
constinit DriverFunction address_range("cuMemGetAddressRange_v2");
constinit DriverFunction copy_to_host("cuMemcpyDtoH_v2");

constexpr u64 kKeptAlignment = 4096;

std::atomic<BlockLister> block_lister = nullptr;

std::vector<Block> list_blocks() {
  const BlockLister lister = block_lister;
  if (lister == nullptr) return {};
  return python::with_gil([lister] {
           std::vector<Block> blocks;
           for (const Block* block = lister(); block != nullptr && block->address != 0; ++block)
             blocks.push_back(*block);
           return blocks;
         })
      .value_or(std::vector<Block>{});
}

// The allocations that a launch is given. Each moves to an address range of its own, as on the virtual
// device, so that the replay sees an overrun from one into the next.
class SavedMemory {
 public:
  struct Allocation {
    Block block;
    u64 moved_to;
    std::string contents;
  };

  // Throws an Error.
  void follow(std::string& parameters) {
    move_pointers(parameters);
    // The list grows as it is gone through.
    for (size_t next = 0; next < allocations.size();) {
      Allocation& allocation = allocations[next++];
      bytes += allocation.block.used;
      if (bytes > bundle::kMostData || allocations.size() > bundle::kMostAllocations)
        throw error("it is given more memory than the {} that a bundle holds", byte_size(bundle::kMostData));
      std::string& contents = allocation.contents;
      contents.resize(allocation.block.used);
      const int result =
          contents.empty() ? 0 : copy_to_host(contents.data(), allocation.block.address, contents.size());
      if (result != 0) throw error("copying its memory failed with the driver's error {}", result);
      if (contents.size() <= kLargestTable) move_pointers(contents);
    }
  }

  std::deque<Allocation> allocations;
  u64 bytes = 0;

 private:
  std::optional<Block> block_at(u64 address) const {
    if (const auto slot = guarded_extent(address))
      return Block{slot->address, slot->size, slot->is_freed ? 0 : slot->size};
    const auto after = std::ranges::upper_bound(blocks_, address, {}, &Block::address);
    if (after != blocks_.begin() && address - std::prev(after)->address < std::prev(after)->size)
      return *std::prev(after);
    Block whole{};
    constexpr u64 kLowestPointer = u64{1} << 32;
    if (address < kLowestPointer || address_range(&whole.address, &whole.size, address) != 0)
      return std::nullopt;
    whole.used = whole.size;
    return whole;
  }

  void move_pointers(std::string& words) {
    for (size_t at = 0; at + sizeof(u64) <= words.size(); at += sizeof(u64)) {
      u64 word = 0;
      std::memcpy(&word, &words[at], sizeof word);
      const std::optional<Block> block = block_at(word);
      if (!block) continue;
      const u64 middle = (2 * allocations.size() + 1) << (memory::kRangeBits - 1);
      const auto [known, is_new] = moved_.try_emplace(
          block->address, memory::kFirstDeviceAddress + middle + block->address % kKeptAlignment);
      if (is_new) allocations.push_back({*block, known->second});
      word += known->second - block->address;
      std::memcpy(&words[at], &word, sizeof word);
    }
  }

  std::vector<Block> blocks_ = list_blocks();
  std::map<u64, u64> moved_;
};

std::string pack_parameters(const std::string& ptx, const Work& work) {
  const auto index = ptx::index_module(ptx);
  if (!index) throw error("its PTX cannot be read: {}", index.error().message);
  const auto number = index->function_numbers.find(work.kernel.name);
  if (number == index->function_numbers.end()) throw error("its module's PTX does not define it");
  const auto function = ptx::parse_function(index->functions.at(number->second).text);
  if (!function) throw error("its PTX cannot be read: {}", function.error().message);

  const char* buffer = argument_buffer(work).data();
  std::string packed;
  for (size_t i = 0; i < function->parameters.size(); ++i) {
    if (work.arguments == nullptr && buffer == nullptr) throw error("it was given no arguments");
    const ptx::Variable& parameter = function->parameters[i];
    packed.resize(round_up(packed.size(), parameter.alignment));
    packed.append(
        work.arguments != nullptr ? static_cast<const char*>(work.arguments[i]) : buffer + packed.size(),
        parameter.size);
  }
  return packed;
}

// docs/bundles.md has the form. A name that PTX defines needs no escapes.
void save(Recording& recording, const Work& work, const Launch& launch, const Context& gpu) {
  const std::string ptx = ptx_of(work.kernel.module, static_cast<int>(gpu.arch));
  if (ptx.empty())
    throw error("its binary has no PTX, or was loaded in a way that the recorder does not see");
  std::string parameters = pack_parameters(ptx, work);
  SavedMemory memory;
  memory.bytes = ptx.size() + parameters.size();
  memory.follow(parameters);

  std::vector<std::string_view> pieces;
  u64 end = 0;
  const auto piece = [&](const std::string& bytes) {
    pieces.emplace_back(bytes);
    return fmt::format(R"({{"offset":{},"size":{}}})", std::exchange(end, end + bytes.size()), bytes.size());
  };
  std::vector<std::string> allocations;
  for (const auto& [block, address, contents] : memory.allocations) {
    allocations.push_back(
        fmt::format(R"({{"address":"{}","size":{},"kind":"device","device":0,{}}})", address,
                    block.used != 0 ? block.used : block.size,
                    block.used != 0 ? R"("contents":)" + piece(contents) : R"("freed":true)"));
  }
  constexpr u32 kMostBlocksOnEach = 32;
  const u32 multiprocessors = std::max(gpu.multiprocessors, 1U);
  const std::string code = piece(ptx);
  const std::string manifest = fmt::format(
      R"({{"kind":"kernel","captured":{{"step":{},"site":{}}},"launch":{{"kernel":"{}","grid":[{}],"block":[{}],)"
      R"("dynamic_shared_bytes":{},"cooperative":{},"device":0,"peers":"0","multiprocessors":{},)"
      R"("resident_blocks":{},"ptx":{},"parameters":{},"variables":[],"allocations":[{}]}}}})",
      launch.step, launch.site, work.kernel.name, fmt::join(work.grid, ","), fmt::join(work.block, ","),
      work.dynamic_shared_bytes, work.cooperative, multiprocessors, multiprocessors * kMostBlocksOnEach, code,
      piece(parameters), fmt::join(allocations, ","));

  const std::string stem = recording.stem() + kCaptureSuffix;
  if (!write_whole(stem + ".data", pieces) || !write_whole(stem + ".json", {{manifest}}))
    throw error("cannot write in the temporary folder (TMPDIR): {}", std::strerror(errno));
}

bool is_wanted(const Kernel& kernel) {
  static auto& known = *new std::unordered_map<u64, bool>;
  const auto [entry, is_new] = known.try_emplace(kernel.identity);
  if (is_new) {
    const std::string wanted = environment_variable(kCaptureVariable);
    entry->second = demangle(kernel.name).find(wanted) != std::string::npos || kernel.name == wanted;
  }
  return entry->second;
}

}  // namespace

bool captures_kernels() {
  static const bool wanted = !environment_variable(kCaptureVariable).empty();
  return wanted;
}

void capture_if_wanted(Recording& recording, const Work& work, const Launch& launch, const Context& gpu) {
  static const u64 first_step = std::strtoull(environment_variable(kFromStepVariable).c_str(), nullptr, 10);
  if (recording.ring().step < first_step) return;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!is_wanted(work.kernel)) return;
  const OutsideCaptures outside;
  if (after_wait("a launch", synchronize(work.stream)) != 0) return;
  // The job goes on after a write into a red zone.
  static Text captured_site = 0;
  const Overrun& overrun = recording.ring().overrun;
  if (overrun.time != 0 && !overrun.before_launch && overrun.launch.site == captured_site) return;
  captured_site = launch.site;
  const std::string refusal = recording.stem() + kRefusalSuffix;
  try {
    save(recording, work, launch, gpu);
    unlink(refusal.c_str());
  } catch (const Error& failure) {
    // An earlier launch must not pass for this one.
    unlink((recording.stem() + kCaptureSuffix + ".json").c_str());
    write_whole(refusal, {{failure.message}});
  }
}

void set_block_lister(BlockLister lister) { block_lister = lister; }

}  // namespace cuwhy::recorder
