#include "virtual_gpu/engine/instructions/families.h"

#include <unordered_map>

namespace cuwhy::engine {
namespace {

using Table = std::unordered_map<std::string_view, Lowering>;

// Never destroyed: a kernel may be launched from a static destructor.
const Table& table_of(std::initializer_list<Family> families) {
  auto* table = new Table;
  for (const Family family : families) {
    for (const InstructionRow& row : family) table->emplace(row.mnemonic, row.lower);
  }
  return *table;
}

bool has_float_type(std::string_view spelling) {
  for (const std::string_view type : {".f32", ".f64", ".f16", ".bf16"}) {
    if (spelling.find(type) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

Lowering find_instruction(std::string_view mnemonic, std::string_view spelling) {
  static const Table& floats = table_of({float_instructions()});
  static const Table& others = table_of(
      {integer_instructions(), bit_instructions(),      comparison_instructions(), conversion_instructions(),
       move_instructions(),    memory_instructions(),   atomic_instructions(),     warp_instructions(),
       barrier_instructions(), mbarrier_instructions(), mma_instructions(),        wmma_instructions(),
       control_instructions(), call_instructions(),     video_instructions(),      stack_instructions(),
       texture_instructions(), wgmma_instructions(),    tcgen05_instructions(),    tensormap_instructions()});
  if (const Lowering packed = find_packed_integer_instruction(mnemonic, spelling)) return packed;
  if (const auto found = floats.find(mnemonic); found != floats.end() && has_float_type(spelling))
    return found->second;
  const auto found = others.find(mnemonic);
  return found == others.end() ? nullptr : found->second;
}

}  // namespace cuwhy::engine
