#pragma once

#include <fmt/core.h>

#include <memory>
#include <unordered_map>

#include "core/support/integers.h"
#include "virtual_gpu/device/report.h"

namespace cuwhy::device {

// What the program holds in place of an object of ours. None is ever reused, so a stale one is noticed.
using Handle = u64;

inline Handle new_handle() {
  static Handle last = 0xc0de'0000'0000;
  return last += 16;
}

template <class T>
class HandleTable {
 public:
  explicit HandleTable(const char* noun) : noun_(noun) {}

  Handle add(std::shared_ptr<T> object) {
    const Handle handle = new_handle();
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Status add(std::shared_ptr<T> object, Handle* out) {
    if (out == nullptr) return refuse_argument("was given a null pointer for its result");
    *out = add(std::move(object));
    return Status::Success;
  }

  // Records the refusal if there is none.
  std::shared_ptr<T> find(Handle handle) const {
    if (const auto found = objects_.find(handle); found != objects_.end()) return found->second;
    refuse_argument(fmt::format("was given {} that was destroyed, or never created", noun_),
                    Status::InvalidResourceHandle);
    return nullptr;
  }

  const std::unordered_map<Handle, std::shared_ptr<T>>& all() const { return objects_; }

  Status remove(Handle handle) {
    if (!find(handle)) return Status::InvalidResourceHandle;
    objects_.erase(handle);
    return Status::Success;
  }

 private:
  const char* noun_;
  std::unordered_map<Handle, std::shared_ptr<T>> objects_;
};

}  // namespace cuwhy::device
