// The code of a trace's vector steps: fused loops, and between them the interpreter's own loops.
#include <algorithm>

#include "virtual_gpu/engine/compiler/fused_loop.h"
#include "virtual_gpu/engine/instructions/avx2_moves.h"
#include "virtual_gpu/engine/instructions/transfer.h"

namespace cuwhy::engine {
namespace {

using namespace Xbyak::util;
using Kind = VectorStep::Kind;
using Xbyak::Ymm;

// The lanes that a warp's lanes read, if that is known and the same in each warp.
std::optional<std::span<const u32>> pattern_of(const VectorStep& shuffle) {
  const auto* table = std::get_if<Table>(&shuffle.inputs[1]);
  if (table == nullptr) return std::nullopt;
  const auto of_warp = [&](size_t warp) { return std::span(**table).subspan(warp * kWarpSize, kWarpSize); };
  for (u32 warp = shuffle.active.first_warp + 1; warp < shuffle.active.end_warp; ++warp) {
    if (!std::ranges::equal(of_warp(warp), of_warp(warp - 1))) return std::nullopt;
  }
  return of_warp(shuffle.active.first_warp);
}

class VectorCode {
 public:
  explicit VectorCode(Assembler& code) : code_(code) {}

  void add(const Stage& stage) {
    if (stage.float_mode) set_float_mode(*stage.float_mode);
    const VectorStep& step = stage.steps[0];
    if (can_fuse(step)) return emit_fused_loop(code_, stage);
    spread_numbers(step);
    if (step.kind == Kind::Compute) return call_loop(step);
    if (step.kind != Kind::Shuffle) return call_mover(step);
    const auto pattern = pattern_of(step);
    if (!pattern) return call_permute(step);
    code_.has_avx512 ? permute_with_avx512(step, *pattern) : permute_with_avx2(step, *pattern);
  }

  void finish() {
    set_float_mode(0);
    code_.vzeroupper();
  }

 private:
  // The flags that tell of NaNs stay.
  void set_float_mode(u16 mode) {
    if (mode == float_mode_) return;
    code_.vstmxcsr(ptr[rsp]);
    code_.xor_(dword[rsp], mode ^ std::exchange(float_mode_, mode));
    code_.vldmxcsr(ptr[rsp]);
  }

  // Calls `body` for a loop in which rcx is where each warp starts.
  template <class Body>
  void for_each_warp(const ActiveLanes& active, size_t warp_bytes, Body body) {
    Xbyak::Label turn;
    code_.mov(rcx, active.first_warp * warp_bytes);
    code_.L(turn);
    body();
    code_.add(rcx, warp_bytes);
    code_.cmp(rcx, active.end_warp * warp_bytes);
    code_.jne(turn);
  }

  // Outside a fused loop every operand needs lanes.
  void spread_numbers(const VectorStep& step) {
    for (u32 input = 0; input < step.inputs.size(); ++input) {
      const auto* number = std::get_if<Number>(&step.inputs[input]);
      if (number == nullptr) continue;
      const bool wide = step.is_wide(input);
      const Xbyak::Address source =
          number->known() ? code_.constant(number->sample) : code_.cell(number->step);
      const Vector lanes = code_.vector(0);
      wide ? code_.vbroadcastsd(lanes, source) : code_.vbroadcastss(lanes, source);
      const size_t warp_bytes = Assembler::kWarpBytes * (wide ? 2 : 1);
      for_each_warp(step.active, warp_bytes, [&] {
        for (size_t part = 0; part < warp_bytes; part += code_.vector_bytes)
          code_.vmovaps(ptr[code_.lanes_of(code_.layout.spare(kFirstNumber + input, wide)) + rcx + part],
                        lanes);
      });
    }
  }

  void point_at_input(const Xbyak::Reg64& pointer, const VectorStep& step, u32 input) {
    const Operand& operand = step.inputs[input];
    if (const auto* table = std::get_if<Table>(&operand)) return code_.lea(pointer, code_.constant(*table));
    const auto* slot = std::get_if<Slot>(&operand);
    point_at(pointer, slot != nullptr ? *slot : code_.layout.spare(kFirstNumber + input, false));
  }

  void point_at(const Xbyak::Reg64& pointer, Slot slot) { code_.lea(pointer, ptr[code_.lanes_of(slot)]); }

  template <class Function>
  void call(Function* function) {
    code_.vzeroupper();
    code_.call_out(function);
  }

  static u64 warps_of(const VectorStep& step) {
    return std::bit_cast<u64>(Lanewise::Warps{step.active.first_warp, step.active.end_warp});
  }

  void call_loop(const VectorStep& step) {
    point_at(rdi, step.outputs[0]);
    const std::array arguments = {rsi, rdx, rcx, r8};
    for (u32 input = 0; input < step.inputs.size(); ++input) point_at_input(arguments.at(input), step, input);
    code_.mov(r9, warps_of(step));
    call(step.function->loops[static_cast<size_t>(code_.layout.unit())]);
  }

  void call_mover(const VectorStep& step) {
    const Strides strides{step.active, step.pointer.per_lane, step.pointer.per_warp, step.global};
    code_.lea(rdi, code_.constant(strides));
    code_.load(rsi, step.pointer.base);
    const std::array arguments = {rdx, rcx, r8, r9};
    for (u32 input = 0; input < step.inputs.size(); ++input) point_at_input(arguments.at(input), step, input);
    for (u32 output = 0; output < step.outputs.size(); ++output)
      point_at(arguments.at(output), step.outputs[output]);
    call(mover_of(*step.access));
  }

  void call_permute(const VectorStep& step) {
    point_at(rdi, step.outputs[0]);
    point_at_input(rsi, step, 0);
    point_at_input(rdx, step, 1);
    code_.mov(rcx, warps_of(step));
    call(avx2::permute);
  }

  // A warp is two vectors.
  void permute_with_avx512(const VectorStep& step, std::span<const u32> pattern) {
    point_at_input(rsi, step, 0);
    for_each_warp(step.active, Assembler::kWarpBytes, [&] {
      code_.vmovaps(zmm0, ptr[rsi + rcx]);
      code_.vmovaps(zmm1, ptr[rsi + rcx + code_.vector_bytes]);
      for (size_t part = 0; part < Assembler::kWarpBytes; part += code_.vector_bytes) {
        code_.vmovaps(zmm2, code_.constant(&pattern[part / sizeof(u32)], code_.vector_bytes));
        code_.vpermi2ps(zmm2, zmm0, zmm1);
        code_.vmovaps(ptr[code_.lanes_of(step.outputs[0]) + rcx + part], zmm2);
      }
    });
  }

  // A warp is four vectors. Each of the results blends those that it reads from.
  void permute_with_avx2(const VectorStep& step, std::span<const u32> pattern) {
    constexpr u32 kWidth = 8;
    constexpr int kParts = kWarpSize / kWidth;
    point_at_input(rsi, step, 0);
    for_each_warp(step.active, Assembler::kWarpBytes, [&] {
      for (int part = 0; part < kParts; ++part)
        code_.vmovaps(Ymm(part), ptr[rsi + rcx + part * code_.vector_bytes]);
      for (size_t part = 0; part < kParts; ++part) {
        const Ymm result = gather_part(pattern.subspan(part * kWidth, kWidth));
        code_.vmovaps(ptr[code_.lanes_of(step.outputs[0]) + rcx + part * code_.vector_bytes], result);
      }
    });
  }

  Ymm gather_part(std::span<const u32> sources) {
    std::array<u8, 4> readers{};
    bool moves_within = false;
    for (u32 lane = 0; lane < sources.size(); ++lane) {
      readers.at(sources[lane] / sources.size()) |= 1 << lane;
      moves_within |= sources[lane] % sources.size() != lane;
    }
    if (moves_within) code_.vmovaps(ymm4, code_.constant(sources.data(), sources.size_bytes()));
    std::optional<Ymm> result;
    for (int part = 0; part < static_cast<int>(readers.size()); ++part) {
      if (readers.at(part) == 0) continue;
      const Ymm piece = !moves_within ? Ymm(part) : result ? code_.second_scratch : code_.first_scratch;
      if (moves_within) code_.vpermps(piece, ymm4, Ymm(part));
      if (result) code_.vblendps(code_.first_scratch, *result, piece, readers.at(part));
      result = result ? code_.first_scratch : piece;
    }
    return *result;
  }

  Assembler& code_;
  u16 float_mode_ = 0;
};

}  // namespace

void emit_vector_steps(Assembler& code, const Trace& trace) {
  VectorCode vectors(code);
  for (const Stage& stage : stages_of(trace, code.layout)) vectors.add(stage);
  vectors.finish();
}

}  // namespace cuwhy::engine
