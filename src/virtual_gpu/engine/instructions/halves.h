// Instructions on 16-bit floats are those on 32-bit floats between two conversions. A float has more than
// twice their precision, so that rounding twice changes no sum, difference or product.
#pragma once

#include "virtual_gpu/engine/lowering/builder.h"

namespace cuwhy::engine {

// The operands of one element of the type, or of each element of a pair, as floats.
std::vector<Slots> floats_of_halves(Builder& builder, const Slots& operands, Type type, bool flushes);

// One or two floats as a value of the type, rounded to the nearest.
Slot halves_of_floats(Builder& builder, const Slots& floats, Type type, bool flushes);

// Takes `.rn`, `.rz`, `.rm` or `.rp`, and returns the bits of MXCSR for it.
u16 take_rounding_mode(Modifiers& modifiers);

}  // namespace cuwhy::engine
