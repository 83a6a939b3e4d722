#include "virtual_gpu/device/work/host_team.h"

#include <xmmintrin.h>

#include <atomic>
#include <cstring>

#include "core/support/thread_pool.h"
#include "virtual_gpu/device/work/special_floats.h"

namespace cuwhy::device {
namespace {

constexpr u64 kPiece = 128 << 10;

constexpr u32 kFlags = _MM_EXCEPT_INVALID | _MM_EXCEPT_DIV_ZERO | _MM_EXCEPT_OVERFLOW;

std::atomic<ParallelFor> team = nullptr;
thread_local bool watches_flags = false;

// Of all the team's threads. True if one was raised, or if they could not be asked.
bool take_flags() {
  constexpr i64 kMostThreads = 1 << 16;
  std::atomic<u32> raised = 0;
  const auto take = [](i64 /*first*/, i64 /*end*/, void* all) {
    *static_cast<std::atomic<u32>*>(all) |= _mm_getcsr() & kFlags;
    _mm_setcsr(_mm_getcsr() & ~kFlags);
  };
  take(0, 0, &raised);
  const ParallelFor parallel_for = team;
  return parallel_for == nullptr || parallel_for(0, kMostThreads, 1, take, &raised) != 0 || raised != 0;
}

// Visits every piece. True if any visit was.
template <class Visit>
bool any_piece(std::span<const u8> values, Visit visit) {
  constexpr u64 kPiecesWorthAThread = 8;
  if (values.size() <= kPiece) return visit(values);
  const auto pieces = static_cast<i64>(round_up(values.size(), kPiece) / kPiece);
  std::atomic<bool> found = false;
  // From the end, which the operator has left in the cache.
  auto visit_pieces = [&](i64 first, i64 end) {
    for (u64 start = end * kPiece; start > first * kPiece;) {
      start -= kPiece;
      if (visit(values.subspan(start, std::min(kPiece, values.size() - start)))) found = true;
    }
  };
  const auto call = [](i64 first, i64 end, void* context) {
    (*static_cast<decltype(visit_pieces)*>(context))(first, end);
  };
  if (const ParallelFor parallel_for = team;
      parallel_for != nullptr && parallel_for(0, pieces, 1, call, &visit_pieces) == 0)
    return found;
  std::atomic<i64> next = 0;
  run_on_workers(pieces / kPiecesWorthAThread, [&] {
    for (i64 piece = 0; (piece = next++) < pieces;) visit_pieces(piece, piece + 1);
  });
  return found;
}

}  // namespace

void use_team(ParallelFor parallel_for) { team = parallel_for; }

bool holds_non_finite(std::span<const u8> values, Elements elements) {
  return elements != Elements::NoFloats &&
         any_piece(values, [elements](std::span<const u8> piece) { return !is_finite(piece, elements); });
}

// Each piece is searched while it is in the cache.
bool copy_and_search(u8* target, std::span<const u8> values, Elements elements) {
  return any_piece(values, [&](std::span<const u8> piece) {
    std::memcpy(target + (piece.data() - values.data()), piece.data(), piece.size());
    return !is_finite(piece, elements);
  });
}

void watch_float_flags() {
  take_flags();
  watches_flags = true;
}

void ignore_float_flags() { watches_flags = false; }

bool flags_stayed_clear() { return watches_flags = watches_flags && !take_flags(); }

}  // namespace cuwhy::device
