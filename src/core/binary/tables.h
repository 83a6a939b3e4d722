// Pieces of a file's bytes, at any alignment.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>

#include "core/binary/fatbin.h"

namespace cuwhy::binary {

inline std::optional<Bytes> slice(Bytes bytes, u64 offset, u64 size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.subspan(offset, size);
}

template <class T>
T entry_at(Bytes table, size_t index) {
  T entry;
  std::memcpy(&entry, table.data() + index * sizeof entry, sizeof entry);
  return entry;
}

// Cut at a limit, since each of a million symbols may name the same text without an end.
inline std::string_view name_at(Bytes strings, u64 offset) {
  constexpr u64 kLongestName = 16 << 10;
  if (offset >= strings.size()) return {};
  const auto* start = reinterpret_cast<const char*>(strings.data() + offset);
  return {start, strnlen(start, std::min(strings.size() - offset, kLongestName))};
}

}  // namespace cuwhy::binary
