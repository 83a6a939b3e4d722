#include "preload/recorder/site_cache.h"

#include <pthread.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "preload/recorder/objects.h"

namespace cuwhy::recorder::site_cache {
namespace {

constexpr size_t kMostKnown = 1 << 15;  // For each thread.

struct alignas(64) Place {
  u64 key = 0;
  u64 digest = 0;                          // Of what its slots held.
  std::array<Place*, 2> next{this, this};  // Of its last two successors, the later first.
  Text site = 0;
  u32 count = 0;
  std::array<u32, kNearSlots> near_slots{};
  const u32* slots = near_slots.data();

  u64 digest_at(u64 depth) const {
    u64 sum = 0;
    for (const u32 slot : std::span(slots, count)) sum = digest_with(sum, *pointer_to<u64>(depth + slot));
    return sum;
  }

  bool is(u64 wanted, u64 depth) const { return key == wanted && digest_at(depth) == digest; }
};

struct Table {
  std::deque<Place> places;
  std::deque<std::vector<u32>> far_slots;
  std::unordered_multimap<u64, Place*> by_key;
};

// Plain data, since programs launch from static destructors, after a thread's own objects are gone.
struct Cursor {
  const Recording* recording = nullptr;
  Place* latest = nullptr;
  std::array<Place*, 2> expected{};
  Table* table = nullptr;
};

constinit thread_local Cursor cursor;

void drop_table(void* table) {
  cursor = {};
  delete static_cast<Table*>(table);
}

void start_table(const Recording& recording) {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, drop_table);
    return made;
  }();
  auto* fresh = new Table;
  drop_table(cursor.table);
  cursor = {.recording = &recording, .table = fresh};
  pthread_setspecific(key, fresh);
}

Text arrive_at(Place& place) {
  cursor.latest = &place;
  cursor.expected = place.next;
  for (const Place* next : place.next) __builtin_prefetch(next);
  return place.site;
}

Text turn_to(Place& place) {
  if (cursor.latest != nullptr) cursor.latest->next = {&place, cursor.latest->next[0]};
  return arrive_at(place);
}

[[gnu::noinline]] std::optional<Text> search(u64 key, u64 depth) {
  for (auto [at, end] = cursor.table->by_key.equal_range(key); at != end; ++at) {
    if (at->second->is(key, depth)) return turn_to(*at->second);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Text> find(const Recording& recording, u64 key, u64 depth) {
  if (cursor.recording != &recording || cursor.latest == nullptr) return std::nullopt;
  for (Place* place : cursor.expected) {
    if (place->is(key, depth)) return arrive_at(*place);
  }
  return search(key, depth);
}

void add(const Recording& recording, u64 key, u64 depth, std::span<const u32> slots, Text site) {
  if (cursor.recording != &recording || cursor.table->by_key.size() >= kMostKnown) start_table(recording);
  Table& table = *cursor.table;
  Place& place = table.places.emplace_back();
  if (slots.size() <= kNearSlots) {
    std::ranges::copy(slots, place.near_slots.begin());
  } else {
    place.slots = table.far_slots.emplace_back(slots.begin(), slots.end()).data();
  }
  place.key = key;
  place.site = site;
  place.count = static_cast<u32>(slots.size());
  place.digest = place.digest_at(depth);
  table.by_key.emplace(key, &place);
  turn_to(place);
}

}  // namespace cuwhy::recorder::site_cache
