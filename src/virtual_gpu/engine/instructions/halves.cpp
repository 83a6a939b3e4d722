#include "virtual_gpu/engine/instructions/halves.h"

#include "virtual_gpu/engine/execution/float_mode.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {
namespace {

u32 flush_half(u32 half, u32 exponent_bits) { return (half & exponent_bits) == 0 ? half & 0x8000 : half; }

Slot flushed(Builder& builder, Slot half, Type type) {
  return builder.compute(&lanewise<flush_half>, {half, builder.constant(is_bfloat(type) ? 0x7F80 : 0x7C00)});
}

}  // namespace

std::vector<Slots> floats_of_halves(Builder& builder, const Slots& operands, Type type, bool flushes) {
  std::vector<Slots> elements(is_half_pair(type) ? 2 : 1);
  for (size_t element = 0; element < elements.size(); ++element) {
    for (Slot half : operands) {
      if (element == 1) half = builder.compute(&lanewise<high_half, Primitive::HighHalf>, {half});
      if (flushes) half = flushed(builder, half, type);
      elements[element].push_back(
          builder.compute(is_bfloat(type) ? &lanewise<from_bfloat, Primitive::FromBfloat>
                                          : &lanewise<from_half, Primitive::FromHalf>,
                          {half}, {Opcode::Compute, is_bfloat(type) ? Type::BF16 : Type::F16}));
    }
  }
  return elements;
}

Slot halves_of_floats(Builder& builder, const Slots& floats, Type type, bool flushes) {
  Slots halves;
  for (const Slot value : floats) {
    halves.push_back(builder.compute(
        is_bfloat(type) ? &lanewise<to_bfloat, Primitive::ToBfloat> : &lanewise<to_half, Primitive::ToHalf>,
        {value}));
    if (flushes) halves.back() = flushed(builder, halves.back(), type);
  }
  return halves.size() == 1 ? halves[0]
                            : builder.compute(&lanewise<join_halves, Primitive::JoinHalves>, halves);
}

u16 take_rounding_mode(Modifiers& modifiers) {
  constexpr std::array<u16, 4> kModes = {0, kRoundToZero, kRoundDown, kRoundUp};
  return kModes.at(modifiers.take_one({"rn", "rz", "rm", "rp"}).value_or(0));
}

}  // namespace cuwhy::engine
