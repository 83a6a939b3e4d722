#include "virtual_gpu/engine/vector_unit.h"

#include <cpuid.h>

#include <algorithm>
#include <cstdlib>

namespace cuwhy::engine {
namespace {

// Not every compiler has a name for it.
bool has_half_conversions() {
  std::array<u32, 4> words{};
  return __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]) != 0 && (words[2] & bit_F16C) != 0;
}

VectorUnit widest_supported() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2") ||
      !has_half_conversions()) {
    return VectorUnit::Portable;
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512cd");
  return has_avx512 ? VectorUnit::Avx512 : VectorUnit::Avx2;
}

}  // namespace

VectorUnit best_vector_unit() {
  static const VectorUnit best = [] {
    const char* wanted = std::getenv("CUWHY_VECTORS");
    const auto* named =
        std::find(kVectorUnitNames.begin(), kVectorUnitNames.end(), wanted != nullptr ? wanted : "");
    return std::min(widest_supported(), static_cast<VectorUnit>(named - kVectorUnitNames.begin()));
  }();
  return best;
}

}  // namespace cuwhy::engine
