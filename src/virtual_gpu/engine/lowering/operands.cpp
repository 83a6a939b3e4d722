// From an operand's text to a slot: registers, literals, special registers and addresses.
#include <algorithm>
#include <cmath>

#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/lowering/builder.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {
namespace {

using Kind = ptx::Operand::Kind;

struct SpecialRegister {
  std::string_view name;
  Preset::Kind kind;
  u32 value = 0;  // For a name with an axis, unless the kind is Constant: the axis.
};

constexpr auto kSpecialRegisters = std::to_array<SpecialRegister>({
    {"%tid", Preset::Kind::ThreadIndex},
    {"%ntid", Preset::Kind::BlockSize},
    {"%ctaid", Preset::Kind::BlockIndex},
    {"%nctaid", Preset::Kind::GridSize},
    {"%clusterid", Preset::Kind::ClusterIndex},
    {"%nclusterid", Preset::Kind::ClusterCount},
    {"%laneid", Preset::Kind::Lane},
    {"%warpid", Preset::Kind::Warp},
    {"%smid", Preset::Kind::Multiprocessor},
    {"%nsmid", Preset::Kind::Multiprocessors},
    {"%dynamic_smem_size", Preset::Kind::DynamicShared},
    {"%total_smem_size", Preset::Kind::TotalShared},
    {"%envreg1", Preset::Kind::GridWorkspace, 32},
    {"%envreg2", Preset::Kind::GridWorkspace, 0},
    {"%nwarpid", Preset::Kind::Constant, 64},
    {"%cluster_ctaid", Preset::Kind::IndexInCluster},
    {"%cluster_ctarank", Preset::Kind::RankInCluster},
    {"%cluster_nctaid", Preset::Kind::ClusterSize},
    {"%cluster_nctarank", Preset::Kind::ClusterBlocks},
    {"%is_explicit_cluster", Preset::Kind::HasClusters},
    {"WARP_SZ", Preset::Kind::Constant, kWarpSize},
});

const ptx::Variable kReservedShared{.name = kReservedSharedName, .size = 1024, .is_extern = true};

// `which` has a bit each for the lanes below, at and above this one.
u32 lane_mask(u32 lane, u32 which) {
  const u32 own = 1U << (lane % kWarpSize);
  return ((which & 1) != 0 ? own - 1 : 0) | ((which & 2) != 0 ? own : 0) |
         ((which & 4) != 0 ? ~(own | (own - 1)) : 0);
}

void read_clock(Block& block, const Op& op) {
  block.registers.write(op.output(), {block.read_clock() >> op.detail});
}

bool spells_nan(const ptx::Operand& literal) {
  if (literal.kind == Kind::Double) return std::isnan(std::bit_cast<double>(literal.bits));
  if (literal.kind == Kind::Single) return std::isnan(std::bit_cast<float>(static_cast<u32>(literal.bits)));
  // The maths library also builds a double's NaN from its upper word.
  return static_cast<u32>(literal.bits) == 0xFFF80000;
}

}  // namespace

const ptx::Operand& Builder::operand(size_t number) const {
  require(number < operand_count());
  return instruction_->operands[number];
}

std::span<const ptx::Operand> Builder::items(size_t number) const {
  const ptx::Operand& whole = operand(number);
  if (whole.kind == Kind::List || whole.kind == Kind::Pair) return whole.items;
  return {&whole, 1};
}

u64 Builder::literal(size_t number) const {
  require(operand(number).kind == Kind::Integer);
  return operand(number).bits;
}

Slots Builder::inputs(size_t count, Type type) {
  Slots slots;
  for (size_t number = 1; number <= count; ++number) slots.push_back(input(number, type));
  return slots;
}

std::optional<Slot> Builder::special_register(std::string_view name) {
  if (name.starts_with("%reserved_smem_offset_"))
    return constant(shared_address(ir.shared_array(kReservedShared)));
  const size_t dot = name.find('.');
  for (const SpecialRegister& special : kSpecialRegisters) {
    if (special.name != name.substr(0, dot)) continue;
    if (dot == std::string_view::npos || special.kind == Preset::Kind::Constant) {
      return ir.preset(special.kind, special.value, Type::B32);
    }
    require(name.size() == dot + 2 && name.back() >= 'x' && name.back() <= 'z');
    return ir.preset(special.kind, name.back() - 'x', Type::B32);
  }
  constexpr std::array<std::string_view, 7> kMasks = {
      "", "%lanemask_lt", "%lanemask_eq", "%lanemask_le", "%lanemask_gt", "", "%lanemask_ge"};
  if (const auto* mask = std::find(kMasks.begin(), kMasks.end(), name); mask != kMasks.end()) {
    return compute(&lanewise<lane_mask>,
                   {ir.preset(Preset::Kind::Lane, 0, Type::B32), constant(mask - kMasks.begin())});
  }
  if (!name.starts_with("%clock") && !name.starts_with("%globaltimer")) return std::nullopt;
  const Slot time = temporary(Type::B64);
  emit(read_clock, {time}, {}).detail = name.ends_with("_hi") ? 32 : 0;
  mark_polling();
  return time;
}

// A shared variable's address is in the shared space. All others are generic already.
std::optional<u64> Builder::fixed_address(std::string_view name, const std::optional<Symbol>& symbol) {
  if (!symbol) {
    const auto global = ir.index.variables.find(name);
    if (global != ir.index.variables.end() && global->second.space == ptx::StateSpace::Shared) {
      return shared_address(ir.shared_array(global->second));
    }
    return ir.variables.address_of(name);
  }
  require(symbol->kind != Symbol::Kind::Label);
  if (symbol->kind == Symbol::Kind::KernelParameter) return symbol->address;
  if (symbol->kind == Symbol::Kind::Shared) return shared_address(ir.shared_array(*symbol->variable));
  return std::nullopt;
}

Slot Builder::local_array_address(u32 array) {
  const Slot first_frame = constant(local_address(array), Type::B64);
  if (routine_ == 0) return first_frame;
  return compute(&lanewise<add<u64>>, {first_frame, ir.call_depth()}, {Opcode::Add, Type::U64});
}

Slot Builder::named_value(const ptx::Operand& source, Type type) {
  const auto symbol = find(source.name);
  Slot slot;
  if (symbol && symbol->kind == Symbol::Kind::Register) {
    slot = symbol->slot;
  } else if (const auto special = symbol ? std::nullopt : special_register(source.name)) {
    slot = resize(*special, Type::U32, size_of(type) == 8);
  } else if (const auto fixed = fixed_address(source.name, symbol)) {
    require(size_of(type) == 8 || *fixed <= ~0U || window_of(*fixed) == kParamWindow);
    return constant(*fixed + source.bits, type);
  } else if (size_of(type) == 4) {
    // Triton's local addresses have 32 bits, which is enough to name an array of the kernel's own frame.
    const u64 in_window = local_address(symbol->number) - kLocalWindow;
    require(routine_ == 0 && in_window <= ~0U);
    slot = constant(in_window, type);
  } else {
    require(size_of(type) == 8);
    slot = local_array_address(symbol->number);
  }
  if (source.bits == 0) return slot;
  const Type sum_type = slot.wide ? Type::U64 : Type::U32;
  return compute(typed<u32, u64>(sum_type, CUWHY_LANEWISE(add)), {slot, constant(source.bits, sum_type)},
                 {Opcode::Add, sum_type});
}

Slot Builder::value(const ptx::Operand& source, Type type) {
  if (source.kind == Kind::List && source.items.size() == 1) return value(source.items[0], type);
  require(source.kind <= Kind::Double);
  if (source.kind != Kind::Name) {
    ir.program.has_nan_constant |= spells_nan(source);
    return constant(literal_bits(source, type), type);
  }
  const Slot slot = named_value(source, type);
  if (source.negated) return compute(&lanewise<bit_not<u32>>, {slot}, {Opcode::Not, Type::Pred});
  require(slot.wide || size_of(type) < 8);
  return resize(slot, type, size_of(type) == 8);
}

Address Builder::address(size_t number, Space space) {
  const ptx::Operand& where = operand(number);
  require(where.kind == Kind::Address);
  const Type type = space == Space::Shared ? Type::U32 : Type::U64;
  Address result{.offset = static_cast<i64>(where.bits), .space = space};
  const auto symbol = find(where.name);
  if (where.name.empty()) {
    result.base = constant(0, type);
  } else if (symbol && symbol->kind == Symbol::Kind::Register) {
    result.base = resize(symbol->slot, Type::U32, type == Type::U64);
    if (space == Space::Local && !symbol->slot.wide) {
      result.base =
          compute(&lanewise<add<u64>>, {result.base, constant(kLocalWindow, type)}, {Opcode::Add, type});
    }
  } else if (const auto fixed = fixed_address(where.name, symbol);
             fixed && *fixed <= ~0U && space == Space::Generic) {
    result.base = constant(kSharedWindow + *fixed, type);
  } else {
    result.base = named_value({.name = where.name}, type);
  }
  return result;
}

}  // namespace cuwhy::engine
