// PTX ISA, "Asynchronous Warpgroup Level Matrix Multiply-Accumulate". Each of four warps has 16 rows of the
// product, and here it computes them at once.
#include <charconv>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/shared_matrix.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kRowsOfWarp = 16;
constexpr u32 kWarpsInGroup = 4;
constexpr u32 kRegistersOfA = 4;

// In `Op::offset`.
struct Form {
  u16 columns = 0;
  Element d{};
  Element a{};
  Element b{};
  bool saturates = false;
  bool negates = false;
  bool transposes_a : 1 = false;
  bool transposes_b : 1 = false;
  u8 unused : 6 = 0;
};

void read_fragment(Block& block, std::span<const Slot> slots, Element element, u32 first_lane,
                   std::vector<double>& a) {
  const u32 packed = per_register(element);
  a.resize(size_t{depth_of(element)} * kRowsOfWarp);
  for (u32 number = 0; number < kRegistersOfA; ++number) {
    const u32* words = block.registers.lanes<u32>(slots[number]) + first_lane;
    for (u32 bit = 0; bit < kWarpSize; ++bit) {
      for (u32 part = 0; part < packed; ++part) {
        const u32 inner = (number / 2 * 4 + bit % 4) * packed + part;
        a[inner * kRowsOfWarp + bit / 4 + number % 2 * 8] =
            decode_element(element, words[bit] >> part * bits_of(element));
      }
    }
  }
}

u32 place_in_sum(const Form& form, u32 bit, u32 index) {
  return (bit / 4 + index / 2 % 2 * 8) * form.columns + index / 4 * 8 + bit % 4 * 2 + index % 2;
}

// Inputs: whether to add to D, the descriptor of B, D, and the descriptor or the registers of A.
void multiply(Block& block, const Op& op) {
  thread_local std::vector<double> kept[3];
  auto& [a, b, sum] = kept;
  const auto form = std::bit_cast<Form>(op.offset);
  Registers& registers = block.registers;
  const auto of_a = op.inputs().subspan(2 + op.output_count);
  const u32 packed = per_register(form.d);
  const u32 bits = bits_of(form.d);
  std::optional<std::pair<u32, u64>> b_is_of;
  for (u32 warp = block.active().first_warp; warp < block.active().end_warp; ++warp) {
    if (block.active().mask.warps[warp] == 0) continue;
    const u32 first = warp * kWarpSize;
    if (block.active().mask.warps[warp] != kFullWarp)
      reject_operand(block, op, first, "`wgmma` in a warp that lacks some of its lanes");
    const std::pair wanted{warp / kWarpsInGroup, registers.value(op.input(1), first)};
    if (std::exchange(b_is_of, wanted) != wanted)
      read_shared_matrix(block, op, first, {wanted.second, form.b, form.transposes_b, 0, form.columns}, b);
    if (of_a.size() == kRegistersOfA) {
      read_fragment(block, of_a, form.a, first, a);
    } else {
      read_shared_matrix(block, op, first,
                         {registers.value(of_a[0], first), form.a, form.transposes_a,
                          warp % kWarpsInGroup * kRowsOfWarp, kRowsOfWarp},
                         a);
    }
    sum.assign(size_t{kRowsOfWarp} * form.columns, 0);
    const bool accumulates = registers.value(op.input(0), first) != 0;
    for (u32 index = 0; accumulates && index < op.output_count * packed; ++index) {
      const u32* words = registers.lanes<u32>(op.input(2 + index / packed)) + first;
      for (u32 bit = 0; bit < kWarpSize; ++bit)
        sum[place_in_sum(form, bit, index)] = decode_element(form.d, words[bit] >> index % packed * bits);
    }
    add_large_product(registers.unit(), depth_of(form.a), form.negates ? -1 : 1, a, b, sum);
    for (u32 index = 0; index < op.output_count * packed; ++index) {
      u32* words = registers.lanes_to_write<u32>(op.output(index / packed)) + first;
      for (u32 bit = 0; bit < kWarpSize; ++bit) {
        const u32 raw = encode_element(form.d, sum[place_in_sum(form, bit, index)], form.saturates);
        words[bit] = index % packed == 0 ? raw : words[bit] | raw << bits;
      }
    }
  }
}

Form take_form(Modifiers& modifiers) {
  Form form{.saturates = modifiers.take("satfinite")};
  for (Element* element : {&form.d, &form.a, &form.b}) {
    const auto found = take_element(modifiers);
    require(found.has_value() && *found != Element::F64);
    *element = *found;
  }
  const auto shape = modifiers.take_starting("m64n");
  require(shape.has_value() && bits_of(form.a) == bits_of(form.b) && bits_of(form.d) >= 16);
  std::from_chars(shape->data() + 4, shape->data() + shape->size(), form.columns);
  require(form.columns % 8 == 0 && form.columns - 1U < 256 &&
          shape->ends_with("k" + std::to_string(depth_of(form.a))));
  return form;
}

void lower_product(Builder& builder) {
  Form form = take_form(builder.modifiers);
  const bool a_is_described = builder.items(1).size() == 1;
  if (builder.operand_count() > 4) form.negates = builder.literal(4) != builder.literal(5);
  if (builder.operand_count() > 6) {
    form.transposes_a = a_is_described && builder.literal(6) != 0;
    form.transposes_b = builder.literal(builder.operand_count() - 1) != 0;
  }
  require(builder.items(0).size() * per_register(form.d) * 2 == form.columns);
  Slots in{builder.input(3, Type::Pred), builder.input(2, Type::B64)};
  Slots out;
  for (const ptx::Operand& item : builder.items(0)) {
    in.push_back(builder.value(item, Type::B32));
    out.push_back(builder.temporary(Type::B32));
  }
  if (a_is_described) {
    in.push_back(builder.input(1, Type::B64));
  } else {
    append_fragment(builder, 1, form.a, kRegistersOfA, in);
  }
  Op& op = builder.emit(multiply, out, in);
  op.offset = std::bit_cast<i64>(form);
  op.effect = Effect::Matrix;
  op.ordering.queue = Queue::Products;
  define_fragment(builder, out);
}

void lower_wgmma(Builder& builder) {
  enum : u8 { kProduct, kCommit, kWait };
  const u32 step = builder.modifiers.take_choice({"mma_async", "commit_group", "wait_group", "fence"});
  gather_warp(builder);
  if (step == kProduct) lower_product(builder);
  if (step == kCommit) emit_commit(builder, Queue::Products);
  if (step == kWait) emit_await(builder, Queue::Products, builder.literal(0));
}

constexpr InstructionRow kRows[] = {{"wgmma", lower_wgmma}};

}  // namespace

Family wgmma_instructions() { return kRows; }

}  // namespace cuwhy::engine
