// Writes the scalar steps of a trace. What is known is computed now, and needs no step.
#pragma once

#include <optional>

#include "virtual_gpu/engine/compiler/trace.h"

namespace cuwhy::engine {

// The upper 32 bits of an unsigned product. It does not fall as the dividend rises.
struct HighProduct {
  Strided dividend;
  Number factor;
  bool adds_dividend = false;
};

class ScalarPlan {
 public:
  explicit ScalarPlan(std::vector<ScalarStep>& steps) : steps_(steps) {}

  Number add(ScalarStep step, u64 sample = 0, bool varies = false);
  // From here on the number is known, and the trace fits only where it has this value.
  Number pin(Number number);
  // Known, if it has been pinned since it was made.
  Number refreshed(Number number) const;

  // The result of a lanewise op, if that is affine in the active lanes.
  std::optional<Strided> compute(const Op& op, std::span<const Strided> inputs, const ActiveLanes& active);
  // `product >> count`, if that is the same in all active lanes.
  std::optional<Strided> shared_quotient(const HighProduct& product, Number count, const ActiveLanes& active);

 private:
  // The least value of any active lane, in unsigned order, and how far above it the greatest is.
  struct Range {
    Number low;
    u64 span;
  };

  Number arithmetic(Arithmetic::Kind kind, Number a, Number b, bool wide = true);
  Number call(const Op& op, std::span<const Strided> inputs);
  Number product(const Strided& a, const Strided& b, bool wide);
  Range range_of(const Strided& value, ptx::Type type, const ActiveLanes& active);
  Strided widened(const Strided& value, ptx::Type type, const ActiveLanes& active);
  Number ordered(const Op& op, const Strided& a, const Strided& b, const ActiveLanes& active);
  std::optional<Number> base_by_arithmetic(const Op& op, std::span<const Strided> in,
                                           const ActiveLanes& active);

  std::vector<ScalarStep>& steps_;
  std::vector<bool> pinned_;  // By step.
};

// What a CallFunction step does.
u64 call_function(const Op* op, const u64* inputs);

}  // namespace cuwhy::engine
