// The vector instructions of each Primitive. They give the bits that the lanewise functions give.
#pragma once

#include "virtual_gpu/engine/compiler/assembler.h"

namespace cuwhy::engine {

// `result` is none of the inputs. Where `makes_any_nan`, it is left for the caller to make a NaN canonical.
void emit_primitive(Assembler& code, Primitive primitive, const Vector& result,
                    std::span<const Vector> inputs);
void make_nan_canonical(Assembler& code, const Vector& value);

}  // namespace cuwhy::engine
