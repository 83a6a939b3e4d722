// This process's ring, and the files beside it.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "core/ring/ring.h"

namespace cuwhy::recorder {

class Recording {
 public:
  // Made at the first call. Null outside `cuwhy record`, and if there is no room for the files.
  static Recording* get() noexcept;
  // Null until then, and in a forked child.
  static Recording* if_started();

  Ring& ring() const { return *ring_; }
  // The path of its files, without a suffix.
  const std::string& stem() const { return stem_; }
  // Null if the markers' file could not be made.
  MarkerPage* marker_pages() const { return marker_pages_; }

  // After a fault, nothing more is recorded: the clean-up must not push out what led to it.
  bool is_frozen() const { return std::atomic_ref(ring_->fault.error).load(std::memory_order_relaxed) != 0; }

  // 0 if the table is full. Some room is kept for what is `vital`.
  Text intern(std::string_view bytes, bool vital = false);

  template <class T>
  Text intern_object(const T& object) {
    return intern({reinterpret_cast<const char*>(&object), sizeof object});
  }

 private:
  Recording() = default;
  static Recording* start();

  Ring* ring_ = nullptr;
  MarkerPage* marker_pages_ = nullptr;
  std::string stem_;
  std::mutex mutex_;
  std::unordered_map<std::string_view, Text> texts_;
  size_t table_end_ = sizeof(u32);
};

// Makes the file whole or not at all, and sets errno if not. A bad address is an error, and no crash.
bool write_whole(const std::string& path, std::span<const std::string_view> pieces);

}  // namespace cuwhy::recorder
