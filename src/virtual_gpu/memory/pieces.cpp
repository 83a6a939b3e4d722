#include "virtual_gpu/memory/pieces.h"

#include <algorithm>

namespace cuwhy::memory {

void Pieces::add_heap(u64 address, u64 size) {
  const std::lock_guard lock(mutex_);
  heap_ends_[address] = address + size;
}

void Pieces::remove_heap(u64 address) {
  clear_heap(address);
  const std::lock_guard lock(mutex_);
  heap_ends_.erase(address);
}

void Pieces::clear_heap(u64 address) {
  const std::lock_guard lock(mutex_);
  if (const auto heap = heap_ends_.find(address); heap != heap_ends_.end())
    pieces_.erase(pieces_.lower_bound(address), pieces_.lower_bound(heap->second));
}

void Pieces::add(Piece piece) {
  const std::lock_guard lock(mutex_);
  pieces_[piece.address] = std::move(piece);
}

void Pieces::remove(u64 address) {
  const std::lock_guard lock(mutex_);
  pieces_.erase(address);
}

Pieces::Piece Pieces::around(u64 address, const Piece& whole) const {
  if (address - whole.address >= whole.size) return whole;
  const std::lock_guard lock(mutex_);
  const auto next_heap = heap_ends_.upper_bound(address);
  const u64 heap_end = next_heap == heap_ends_.begin() ? whole.address : std::prev(next_heap)->second;
  if (address >= heap_end) {
    const u64 end = next_heap == heap_ends_.end() ? whole.address + whole.size : next_heap->first;
    return {heap_end, end - heap_end, whole.allocated_at};
  }
  const auto after = pieces_.upper_bound(address);
  const Piece* nearest = after == pieces_.end() ? nullptr : &after->second;
  if (after != pieces_.begin()) {
    const Piece& before = std::prev(after)->second;
    const u64 gap = address - std::min(address, before.address + before.size);
    if (nearest == nullptr || gap < nearest->address - address) nearest = &before;
  }
  return nearest != nullptr ? *nearest : Piece{std::prev(next_heap)->first, 0, whole.allocated_at};
}

}  // namespace cuwhy::memory
