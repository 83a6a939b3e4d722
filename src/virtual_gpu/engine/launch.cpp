// Spreads a launch's blocks over the workers. Blocks that wait for one another are parked, and then take
// turns on one thread, where it can be proved that none of them will ever finish. The blocks of a cluster
// are parked from the start.
#include "virtual_gpu/engine/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "core/support/thread_pool.h"
#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/execution/float_mode.h"
#include "virtual_gpu/engine/heap.h"

namespace cuwhy::engine {
namespace {

// Time slices for which a worker lets a block wait for another worker's.
constexpr u32 kPatience = 512;
constexpr u64 kLargestBatch = 256;
constexpr u64 kNoBlock = ~u64{0};

// A block's registers are large, and slow to touch for the first time.
class SpareBlocks {
 public:
  static SpareBlocks& instance() {
    static auto* spares = new SpareBlocks;
    return *spares;
  }

  std::unique_ptr<Block> take() {
    const std::lock_guard lock(mutex_);
    if (blocks_.empty()) return std::make_unique<Block>();
    auto block = std::move(blocks_.back());
    blocks_.pop_back();
    return block;
  }

  void give_back(std::unique_ptr<Block> block) {
    const std::lock_guard lock(mutex_);
    if (blocks_.size() < worker_count()) blocks_.push_back(std::move(block));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

}  // namespace

class Launch::Scheduler {
 public:
  explicit Scheduler(LaunchConfig given) : config(std::move(given)), block_count_(volume(config.grid)) {
    if (config.print) {
      config.print = [this, print = std::move(config.print)](std::string_view text) {
        const std::lock_guard lock(mutex_);
        print(text);
      };
    }
    if (config.cooperative) make_grid_workspace();
    if (config.heap == nullptr) config.heap = &own_heap_;
  }

  ~Scheduler() {
    config.heap->release_freed(*config.memory);
    if (config.grid_workspace != 0) config.memory->free(config.grid_workspace, nullptr);
  }

  LaunchState run(bool host_may_store) {
    const FloatMode mode;
    fault.reset();
    changed_memory = false;
    while (true) {
      const auto stuck = take_turns(host_may_store);
      note_float_flags();
      if (stuck) return *stuck;
      if (fault || !blocks_remain()) break;
      changed_memory = true;
      if (cluster_blocks_ > 1) {
        park_next();
        continue;
      }
      someone_parked_ = false;
      run_on_workers(std::min<u64>(block_count_ - next_block_, worker_count()), [this] { work(); });
    }
    if (fault) config.heap->release_freed(*config.memory);
    std::sort(dead_reads.begin(), dead_reads.end(),
              [](const Fault& a, const Fault& b) { return a.op < b.op; });
    if (fault && fault->kind == Fault::Kind::Assert) print_assertion(*fault);
    return fault ? LaunchState::Faulted : LaunchState::Finished;
  }

  LaunchConfig config;
  std::optional<Fault> fault;
  std::vector<Fault> dead_reads;
  bool changed_memory = false;
  std::atomic<bool> met_invalid = false;
  std::atomic<u64> traces_taken = 0;

 private:
  struct Parked {
    std::unique_ptr<Block> block;
    Block::State state = Block::State::Waiting;
  };

  bool blocks_remain() const { return next_block_ < block_count_; }

  void note_float_flags() {
    if (FloatMode::met_invalid()) met_invalid = true;
  }

  void make_grid_workspace() {
    constexpr u64 kSize = 64;
    if (const auto extent = config.memory->allocate(memory::Kind::Variable, config.device, kSize, nullptr)) {
      std::memset(extent->data, 0, kSize);
      config.grid_workspace = extent->address;
    }
  }

  std::unique_ptr<Block> new_block() const {
    auto block = SpareBlocks::instance().take();
    block->start_launch(config);
    block->memory.heap = config.heap;
    return block;
  }

  void note_fault(Fault found) {
    const std::lock_guard lock(mutex_);
    if (fault && fault->block <= found.block) return;
    first_faulty_block_ = found.block;
    fault = std::move(found);
  }

  // Whatever goes wrong inside becomes the launch's fault.
  template <class Work>
  void guarded(u64 block, Work work) {
    try {
      work();
    } catch (const Fault& found) {
      note_fault(found);
    } catch (const std::bad_alloc&) {
      note_fault({.kind = Fault::Kind::Unsupported,
                  .block = block,
                  .text = "a block too large for this host's memory"});
    }
  }

  // A block that faults has finished.
  Block::State run_slice(Block& block) {
    Block::State state = Block::State::Finished;
    guarded(block.index(), [&] {
      state = block.run();
      if (state == Block::State::Finished && !block.dead_reads.reads().empty()) note_dead_reads(block);
    });
    return state;
  }

  void note_dead_reads(const Block& block) {
    const std::lock_guard lock(mutex_);
    for (const Fault& read : block.dead_reads.reads()) {
      const auto known = std::find_if(dead_reads.begin(), dead_reads.end(),
                                      [&](const Fault& other) { return other.op == read.op; });
      if (known == dead_reads.end()) {
        dead_reads.push_back(read);
      } else if (read.block < known->block) {
        *known = read;
      }
    }
  }

  // False if the block has to be parked.
  bool run_alone(Block& block) {
    for (u32 waited = 0; block.index() < first_faulty_block_;) {
      const Block::State state = run_slice(block);
      if (state == Block::State::Finished) break;
      waited = state == Block::State::Busy ? 0 : waited + 1;
      if (state == Block::State::Repeating || waited > kPatience) return false;
    }
    return true;
  }

  // Neighbouring blocks use neighbouring memory, so a worker takes many, and fewer towards the end. But a
  // block that waits may be waiting for the one before it.
  u64 next_batch() const {
    if (config.kernel->program->may_wait) return 1;
    const u64 left = block_count_ - std::min(block_count_, next_block_.load(std::memory_order_relaxed));
    return std::clamp<u64>(left / (u64{4} * worker_count()), 1, kLargestBatch);
  }

  // Blocks before a faulty one still run, since one of them may hold the first fault.
  void work() {
    const FloatMode mode;
    std::unique_ptr<Block> block;
    while (!someone_parked_ && first_faulty_block_ == kNoBlock) {
      const u64 batch = next_batch();
      const u64 first = next_block_.fetch_add(batch);
      if (first >= block_count_) break;
      guarded(first, [&] {
        for (u64 index = first; index < std::min({first + batch, block_count_, first_faulty_block_.load()});
             ++index) {
          if (!block) block = new_block();
          block->start(index);
          if (run_alone(*block)) continue;
          const std::lock_guard lock(mutex_);
          parked_.push_back({std::exchange(block, nullptr)});
          someone_parked_ = true;
        }
      });
    }
    note_float_flags();
    if (!block) return;
    traces_taken += block->traces.taken();
    SpareBlocks::instance().give_back(std::move(block));
  }

  // Starts the next block, or all of the next cluster's.
  void park_next() {
    const Dim3 size = config.cluster_size();
    const Dim3 at =
        coordinates(next_block_ / cluster_blocks_,
                    {config.grid[0] / size[0], config.grid[1] / size[1], config.grid[2] / size[2]});
    const u64 first = u64{at[0]} * size[0] +
                      config.grid[0] * (u64{at[1]} * size[1] + u64{config.grid[1]} * at[2] * size[2]);
    next_block_ += cluster_blocks_;
    guarded(first, [&] {
      const auto cluster = cluster_blocks_ > 1 ? std::make_shared<Cluster>() : nullptr;
      if (cluster && config.kernel->program->shared_arrays.size() > kArraysOfRank) {
        throw Fault{
            .kind = Fault::Kind::Unsupported,
            .block = first,
            .text = fmt::format("a cluster whose blocks have more than {} shared arrays", kArraysOfRank)};
      }
      for (u32 rank = 0; rank < cluster_blocks_; ++rank) {
        Block& block = *parked_.emplace_back(Parked{new_block()}).block;
        if (cluster) cluster->push_back(&block);
        block.memory.cluster = cluster;
        block.start(block_of_rank(config, first, rank));
      }
    });
  }

  void wake_parked() {
    idle_rounds_ = 0;
    for (Parked& parked : parked_) {
      parked.block->forget_states();
      if (parked.state == Block::State::Repeating) parked.state = Block::State::Waiting;
    }
  }

  // One slice for each parked block. True if all of them only waited.
  bool run_round() {
    bool changed = false;
    bool all_wait = true;
    for (Parked& parked : parked_) {
      if (parked.state == Block::State::Repeating) continue;
      parked.state = run_slice(*parked.block);
      changed |= parked.block->changed_memory();
      all_wait &= parked.state >= Block::State::Waiting;
      if (parked.state != Block::State::Finished || cluster_blocks_ == 1) continue;
      const auto cluster = std::exchange(parked.block->memory.cluster, nullptr);
      std::ranges::replace(*cluster, parked.block.get(), nullptr);
      changed = true;
      if (fault) break;
    }
    for (Parked& parked : parked_) {
      if (parked.state == Block::State::Finished && cluster_blocks_ > 1)
        SpareBlocks::instance().give_back(std::move(parked.block));
    }
    std::erase_if(parked_, [](const Parked& parked) { return parked.state == Block::State::Finished; });
    if (changed) wake_parked();
    changed_memory |= changed;
    return all_wait;
  }

  // Until no block is parked, or nothing inside the launch can release them.
  std::optional<LaunchState> take_turns(bool host_may_store) {
    std::sort(parked_.begin(), parked_.end(),
              [](const Parked& a, const Parked& b) { return a.block->index() < b.block->index(); });
    wake_parked();
    for (Parked& parked : parked_) parked.block->memory.forget_allocations();
    while (!parked_.empty() && !fault) {
      if (!run_round()) {
        idle_rounds_ = 0;
        for (Parked& parked : parked_) parked.block->pass_time(0);
        continue;
      }
      if (blocks_remain() && parked_.size() < config.resident_blocks) {
        park_next();
        continue;
      }
      const auto uses_host = [](const Parked& parked) { return parked.block->memory.used_host_memory(); };
      const auto repeats = [](const Parked& parked) { return parked.state == Block::State::Repeating; };
      const bool host_may_release = host_may_store && std::any_of(parked_.begin(), parked_.end(), uses_host);
      if (host_may_release || std::all_of(parked_.begin(), parked_.end(), repeats)) {
        fault = parked_.front().block->fault_in_loop(Fault::Kind::Livelock);
        return host_may_release ? LaunchState::WaitingForHost : LaunchState::Stuck;
      }
      ++idle_rounds_;
      for (Parked& parked : parked_) parked.block->pass_time(idle_rounds_);
    }
    return std::nullopt;
  }

  void print_assertion(const Fault& failed) const {
    if (!config.print_error) return;
    const Dim3 block = coordinates(failed.block, config.grid);
    const Dim3 thread = coordinates(failed.thread, config.block);
    config.print_error(fmt::format("{}:{}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n",
                                   failed.file, failed.line, block[0], block[1], block[2], thread[0],
                                   thread[1], thread[2], failed.text));
  }

  u64 block_count_;
  const u32 cluster_blocks_ = volume(config.cluster_size());
  Heap own_heap_;
  std::mutex mutex_;
  std::vector<Parked> parked_;
  u64 idle_rounds_ = 0;
  std::atomic<u64> first_faulty_block_ = kNoBlock;
  std::atomic<bool> someone_parked_ = false;
  alignas(64) std::atomic<u64> next_block_ = 0;
};

Launch::Launch(LaunchConfig config) : scheduler_(std::make_unique<Scheduler>(std::move(config))) {}
Launch::~Launch() = default;

LaunchState Launch::run(bool host_may_store) { return scheduler_->run(host_may_store); }
bool Launch::changed_memory() const { return scheduler_->changed_memory; }

bool Launch::may_have_made_nan() const {
  return scheduler_->met_invalid || config().kernel->program->has_nan_constant;
}

u64 Launch::traces_taken() const { return scheduler_->traces_taken; }
const LaunchConfig& Launch::config() const { return scheduler_->config; }
const std::optional<Fault>& Launch::fault() const { return scheduler_->fault; }
const std::vector<Fault>& Launch::dead_reads() const { return scheduler_->dead_reads; }

}  // namespace cuwhy::engine
