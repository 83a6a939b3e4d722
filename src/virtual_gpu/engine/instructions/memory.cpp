// PTX ISA, "Data Movement and Conversion Instructions": those that load, store and copy.
#include <atomic>
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/instructions/mbarrier.h"
#include "virtual_gpu/engine/instructions/transfer.h"

namespace cuwhy::engine {
namespace {

void ignore_cache_hints(Modifiers& modifiers) {
  modifiers.ignore({"ca", "cs", "lu", "nc", "wb", "wt", "weak", "mmio"});
  while (modifiers.take_starting("L1::") || modifiers.take_starting("L2::")) {
  }
}

struct Transfer {
  Space space;
  Type type;
  u32 count;
  Ordering ordering;
};

Transfer take_transfer(Modifiers& modifiers) {
  ignore_cache_hints(modifiers);
  // Older code polls through the second-level cache.
  const bool bypasses_cache = modifiers.ignore({"cg", "cv"});
  Ordering ordering = take_ordering(modifiers);
  ordering.strong |= bypasses_cache;
  return {modifiers.take_space(), modifiers.take_type(), modifiers.take_vector_length(), ordering};
}

// A kernel's parameter at a fixed place is read once, before the launch.
std::optional<Slots> read_parameter(Builder& builder, const Transfer& transfer) {
  const ptx::Operand& where = builder.operand(1);
  const auto symbol = builder.find(where.name);
  const u64 size = size_of(transfer.type);
  if (!symbol || symbol->kind != Symbol::Kind::KernelParameter || where.bits > symbol->variable->size ||
      where.bits + size * transfer.count > symbol->variable->size) {
    return std::nullopt;
  }
  Slots values;
  for (u32 element = 0; element < transfer.count; ++element) {
    values.push_back(builder.ir.preset(Preset::Kind::Parameter, symbol->number + where.bits + element * size,
                                       transfer.type));
  }
  return values;
}

void lower_ld(Builder& builder) {
  const Transfer transfer = take_transfer(builder.modifiers);
  const auto destinations = builder.items(0);
  require(destinations.size() == transfer.count);
  auto values = read_parameter(builder, transfer);
  if (!values) {
    values = emit_load(builder, builder.address(1, transfer.space), transfer.type, transfer.count,
                       transfer.ordering);
    if (transfer.ordering.strong) builder.mark_polling();
  }
  for (u32 element = 0; element < transfer.count; ++element)
    builder.define(destinations[element], (*values)[element], transfer.type);
}

void lower_st(Builder& builder) {
  const Transfer transfer = take_transfer(builder.modifiers);
  Slots values;
  for (const ptx::Operand& item : builder.items(1)) values.push_back(builder.value(item, transfer.type));
  require(values.size() == transfer.count);
  emit_store(builder, builder.address(0, transfer.space), transfer.type, values, transfer.ordering);
}

// No multicast object can be made here, so an address has one copy, and reducing over it is reading it.
void lower_multimem(Builder& builder) {
  if (builder.modifiers.take("st")) return lower_st(builder);
  require(builder.modifiers.take("ld_reduce"));
  builder.modifiers.ignore({"add", "min", "max", "and", "or", "xor", "acc::f32"});
  lower_ld(builder);
}

// The usual case, in which each lane copies 16 bytes. False if this is not it.
bool copies_whole_vectors(Block& block, const Op& op, const Targets& targets, const AccessPattern& source) {
  constexpr u32 kVectorBytes = 16;
  if (op.size != kVectorBytes || block.checker() != nullptr || block.dead_reads.rest_in_memory())
    return false;
  const u32* const sizes = block.registers.lanes<u32>(op.input(2));
  // Locating the sources takes the block's pointers.
  std::array<u8*, kMostLanes> destinations;
  const ActiveLanes& active = block.active();
  const auto for_each_lane = [&](auto visit) {
    if (!active.dense) return active.for_each(visit);
    for (u32 lane = active.first_warp * kWarpSize, end = active.end_warp * kWarpSize; lane < end; ++lane)
      visit(lane);
  };
  u32 least = kVectorBytes;
  for_each_lane([&](u32 lane) { least = std::min(least, sizes[lane]); });
  if (least < kVectorBytes) return false;
  for_each_lane([&destinations, to = targets](u32 lane) { destinations[lane] = to.at(lane); });
  for_each_lane([&destinations, from = locate(block, op, source)](u32 lane) {
    std::memcpy(destinations[lane], from.at(lane), kVectorBytes);
  });
  return true;
}

// Inputs: destination, source, and how many bytes to read; the rest become zeros. `detail` is the
// source's offset. Nothing says that the copy cannot finish at once.
void copy_to_shared(Block& block, const Op& op) {
  const Targets targets = locate(block, op, pattern_of(op, AccessKind::Write));
  const AccessPattern source{op.input(1), static_cast<i32>(op.detail), Space::Global, op.size,
                             AccessKind::Read};
  block.note_progress(false);
  if (copies_whole_vectors(block, op, targets, source)) return;
  block.active().for_each([&](u32 lane) {
    const u32 wanted = std::min<u64>(block.registers.value(op.input(2), lane), op.size);
    if (wanted > 0) std::memcpy(targets.at(lane), locate_lane(block, op, source, lane, wanted), wanted);
    std::memset(targets.at(lane) + wanted, 0, op.size - wanted);
  });
  if (block.dead_reads.rest_in_memory())
    block.active().for_each([&](u32 lane) { block.dead_reads.overwrite(targets.at(lane), op.size); });
}

void lower_cp(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  require(modifiers.take("async"));
  if (modifiers.take("bulk")) return lower_bulk_copy(builder);
  if (const auto step = modifiers.take_one({"commit_group", "wait_all", "wait_group"})) {
    if (*step != 2) emit_commit(builder, Queue::Copies);
    if (*step != 0) emit_await(builder, Queue::Copies, *step == 2 ? builder.literal(0) : 0);
    return;
  }
  if (modifiers.take("mbarrier")) return lower_arrival_of_copies(builder);
  const bool has_policy = modifiers.take("L2::cache_hint");
  ignore_cache_hints(modifiers);
  modifiers.ignore({"cg"});
  require(modifiers.take_space() == Space::Shared && modifiers.take_space() == Space::Global);
  const u64 size = builder.literal(2);
  require(size == 4 || size == 8 || size == 16);
  Slot wanted = builder.constant(size);
  if (builder.operand_count() > (has_policy ? 4U : 3U)) {
    const auto symbol = builder.find(builder.operand(3).name);
    const bool says_to_skip = symbol && symbol->variable != nullptr && symbol->variable->type == Type::Pred;
    const Slot given = builder.input(3, Type::U32);
    wanted = says_to_skip ? builder.compute(&lanewise<select<u32>>, {Slot{}, wanted, given},
                                            {Opcode::Select, Type::U32})
                          : given;
  }
  const Address source = builder.address(1, Space::Global);
  const Address destination = builder.address(0, Space::Shared);
  Op& op = builder.emit_access(copy_to_shared, {}, destination, size, {source.base, wanted});
  op.detail = source.offset;
  op.effect = Effect::AsyncCopy;
  op.ordering.queue = Queue::Copies;
}

// One host thread runs a whole block, so only a wider scope needs the host's fence.
void order_memory(Block& /*block*/, const Op& op) {
  if (!op.ordering.block_scope) std::atomic_thread_fence(std::memory_order_seq_cst);
}

void only_tell_listeners(Block& /*block*/, const Op& /*op*/) {}

void lower_fence(Builder& builder) {
  const bool leaves_block = builder.modifiers.ignore({"gl", "gpu", "sys", "cluster"});
  const bool crosses_proxies = builder.modifiers.take("proxy") && builder.modifiers.take_starting("async");
  builder.modifiers = {};
  if (crosses_proxies) builder.emit(only_tell_listeners, {}, {}).effect = Effect::ProxyFence;
  Op& op = builder.emit(order_memory, {}, {});
  op.effect = Effect::Fence;
  op.ordering.block_scope = !leaves_block;
}

void lower_hint(Builder& builder) { builder.modifiers = {}; }

void lower_createpolicy(Builder& builder) {
  lower_hint(builder);
  builder.define(builder.constant(0, Type::B64), Type::B64);
}

constexpr InstructionRow kRows[] = {
    {"ld", lower_ld},          {"ldu", lower_ld},
    {"st", lower_st},          {"multimem", lower_multimem},
    {"cp", lower_cp},          {"fence", lower_fence},
    {"membar", lower_fence},   {"prefetch", lower_hint},
    {"prefetchu", lower_hint}, {"applypriority", lower_hint},
    {"discard", lower_hint},   {"createpolicy", lower_createpolicy},
};

}  // namespace

Ordering take_ordering(Modifiers& modifiers) {
  modifiers.ignore({"gpu", "sys", "cluster"});
  const bool does_both = modifiers.take("acq_rel");
  const bool releases = modifiers.take("release") || does_both;
  const bool acquires = modifiers.take("acquire") || does_both;
  const bool is_volatile = modifiers.take("volatile");
  return {.strong = modifiers.take("relaxed") || is_volatile || releases || acquires,
          .releases = releases,
          .block_scope = modifiers.take("cta"),
          .acquires = acquires,
          .is_volatile = is_volatile};
}

Slots emit_load(Builder& builder, const Address& where, Type type, u32 count, Ordering ordering) {
  const Handler handler = load_handler(type, count);
  require(handler != nullptr);
  Slots values;
  for (u32 element = 0; element < count; ++element) values.push_back(builder.temporary(type));
  Op& op = builder.emit_access(handler, values, where, size_of(type) * count);
  op.opcode = Opcode::Load;
  op.type = type;
  op.ordering = ordering;
  op.detail = ordering.strong && count > 1 ? kIndivisible : 0;
  return values;
}

void emit_store(Builder& builder, const Address& where, Type type, const Slots& values, Ordering ordering) {
  const Handler handler = store_handler(type, values.size());
  require(handler != nullptr);
  Op& op = builder.emit_access(handler, {}, where, size_of(type) * values.size(), values);
  op.opcode = Opcode::Store;
  op.type = type;
  op.ordering = ordering;
  op.detail = ordering.strong && values.size() > 1 ? kIndivisible : 0;
}

Slot generic_address(Builder& builder, const Address& where) {
  const u64 shift = where.offset + (where.space == Space::Shared ? kSharedWindow : 0);
  return builder.compute(&lanewise<add<u64>>,
                         {builder.resize(where.base, Type::U32, true), builder.constant(shift, Type::U64)},
                         {Opcode::Add, Type::U64});
}

void emit_await_at(Builder& builder, Queue queue, const Address& mbarrier) {
  Op& op = builder.emit(only_tell_listeners, {}, {generic_address(builder, mbarrier)});
  op.effect = Effect::AwaitAtMbarrier;
  op.ordering.queue = queue;
}

void emit_commit(Builder& builder, Queue queue) {
  Op& op = builder.emit(only_tell_listeners, {}, {});
  op.effect = Effect::Commit;
  op.ordering.queue = queue;
}

void emit_await(Builder& builder, Queue queue, u64 pending) {
  Op& op = builder.emit(only_tell_listeners, {}, {builder.constant(pending)});
  op.effect = Effect::Await;
  op.ordering.queue = queue;
}

Family memory_instructions() { return kRows; }

}  // namespace cuwhy::engine
