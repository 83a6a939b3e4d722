#include "virtual_gpu/device/scanning.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "core/session/options.h"
#include "core/support/fork.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/profile.h"

namespace cuwhy::device {
namespace {

// A kernel or a fill of more than this is skipped, even if all its values are known.
constexpr u64 kMostBytes = 64 << 20;
// An extension allocates and clears its outputs just before its launch.
constexpr size_t kLikelyOutputs = 16;

struct Entry {
  Knowledge knowledge = Knowledge::Fresh;
  u64 birth = 0;
  u64 size = 0;
};

struct Books {
  // An allocation has its range of addresses to itself.
  std::unordered_map<u64, Entry> by_range;
  std::array<u64, kLikelyOutputs> latest{};
  u64 births = 0;
  MemoryUse use{};
  std::atomic<bool> is_watched = false;
};

std::mutex books_mutex;
const HeldAcrossFork<books_mutex> kBooksHeld;
auto& books = *new Books;

Entry* entry_at(u64 address) {
  const auto found = books.by_range.find(address >> memory::kRangeBits);
  return found != books.by_range.end() ? &found->second : nullptr;
}

void note_use(int device, u64 bytes) {
  MemoryUse::Peak& peak = books.use.peaks.at(device);
  if (bytes > peak.bytes) peak = {bytes, books.births};
  if (bytes > profile().memory) books.use.has_overflowed = 1;
}

void note_written(Entry& entry, u64 size, Knowledge written) {
  if (entry.knowledge == Knowledge::Weight) return;
  const bool replaces = entry.knowledge == Knowledge::Fresh || size >= entry.size;
  entry.knowledge = replaces ? written : std::max(entry.knowledge, written);
}

}  // namespace

bool is_scanning() {
  static const bool chosen = session::options().scan != session::Scan::None;
  return chosen;
}

Knowledge knowledge_at(u64 address) {
  const std::scoped_lock lock(books_mutex);
  const Entry* entry = entry_at(address);
  return entry != nullptr ? entry->knowledge : Knowledge::Known;
}

void set_knowledge(u64 address, Knowledge knowledge) {
  const std::scoped_lock lock(books_mutex);
  if (Entry* entry = entry_at(address); entry != nullptr && entry->knowledge != Knowledge::Weight)
    entry->knowledge = knowledge;
}

u64 birth_of(u64 address) {
  const std::scoped_lock lock(books_mutex);
  const Entry* entry = entry_at(address);
  return entry != nullptr ? entry->birth : 0;
}

void note_scanned_allocation(const memory::Extent& extent) {
  const std::scoped_lock lock(books_mutex);
  books.by_range[extent.address >> memory::kRangeBits] = {is_dry() ? Knowledge::Unknown : Knowledge::Fresh,
                                                          ++books.births, extent.size};
  books.latest.at(books.births % kLikelyOutputs) = extent.address;
  note_use(extent.device, machine().memory.bytes_in_use(extent.device));
}

void note_scanned_free(const memory::Extent& extent) {
  const std::scoped_lock lock(books_mutex);
  books.by_range.erase(extent.address >> memory::kRangeBits);
}

void note_scanned_scratch(int device, u64 size) {
  const std::scoped_lock lock(books_mutex);
  note_use(device, machine().memory.bytes_in_use(device) + size);
}

bool runs_in_scan(std::span<const u8> kernel_parameters) {
  const std::scoped_lock lock(books_mutex);
  std::vector<Entry*> given;
  u64 bytes = 0;
  for (size_t at = 0; at + sizeof(u64) <= kernel_parameters.size(); at += sizeof(u64)) {
    u64 word = 0;
    std::memcpy(&word, &kernel_parameters[at], sizeof word);
    if (Entry* entry = entry_at(word)) bytes += given.emplace_back(entry)->size;
  }
  const bool runs = bytes <= kMostBytes && std::ranges::all_of(given, [](const Entry* entry) {
                      return entry->knowledge <= Knowledge::Known || entry->knowledge == Knowledge::Fresh;
                    });
  // Nothing tells which of them it writes. What was computed or copied is taken for an input.
  for (Entry* entry : given) {
    if (entry->knowledge == Knowledge::Fresh) entry->knowledge = runs ? Knowledge::Known : Knowledge::Unknown;
    if (entry->knowledge == Knowledge::Filled)
      entry->knowledge = runs ? Knowledge::Known : Knowledge::Guessed;
  }
  return runs;
}

bool copies_in_scan(u64 to, u64 from, u64 size) {
  const std::scoped_lock lock(books_mutex);
  const Entry* source = entry_at(from);
  Entry* target = entry_at(to);
  const Knowledge copied =
      source != nullptr ? std::min(source->knowledge, Knowledge::Unknown) : Knowledge::Known;
  if (target == nullptr) return size <= kMostBytes || copied <= Knowledge::Guessed;
  note_written(*target, size, std::max(copied, Knowledge::Known));
  return target->knowledge <= Knowledge::Guessed;
}

bool fills_in_scan(u64 to, u64 size) {
  const std::scoped_lock lock(books_mutex);
  Entry* target = entry_at(to);
  if (target != nullptr)
    note_written(*target, size, size <= kMostBytes ? Knowledge::Filled : Knowledge::Unknown);
  return target == nullptr || target->knowledge <= Knowledge::Guessed;
}

void note_blind_work() {
  const std::scoped_lock lock(books_mutex);
  for (const u64 address : books.latest) {
    Entry* entry = entry_at(address);
    if (entry != nullptr && entry->knowledge == Knowledge::Filled) entry->knowledge = Knowledge::Guessed;
  }
}

MemoryUse& watch_memory_use() {
  books.is_watched = true;
  return books.use;
}

bool is_memory_use_watched() { return books.is_watched; }

}  // namespace cuwhy::device
