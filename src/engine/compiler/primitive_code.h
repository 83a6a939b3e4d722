// The AVX2 instructions of each Primitive. They give the bits that the lanewise functions give.
#pragma once

#include "engine/compiler/assembler.h"

namespace cuwhy::engine {

// Any emitter may overwrite these two. All before them hold values.
inline constexpr int kValueRegisters = 14;
inline constexpr Xbyak::Ymm kFirstScratch{kValueRegisters};
inline constexpr Xbyak::Ymm kSecondScratch{kValueRegisters + 1};

// `result` is none of the inputs. Where `makes_any_nan`, it is left for the caller to make a NaN canonical.
void emit_primitive(Assembler& code, Primitive primitive, const Xbyak::Ymm& result,
                    std::span<const Xbyak::Ymm> inputs);
void make_nan_canonical(Assembler& code, const Xbyak::Ymm& value);

}  // namespace cuwhy::engine
