// Says where a bad address lies, for kernels and API calls alike.
#pragma once

#include <string>
#include <string_view>

#include "core/finding/finding.h"
#include "virtual_gpu/engine/fault.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::checks {

// An allocation, or an array in shared or local memory.
struct Object {
  std::string description;  // "a device allocation of 4000 bytes".
  u64 address = 0;
  u64 size = 0;
  bool is_anonymous = false;
};

Object object_for(const memory::Allocation& allocation);

// Adds where the allocation was made and freed.
void add_history(Finding& finding, const memory::Allocation& allocation);

// "0 bytes after X", "4 bytes before X", "16 bytes inside X".
std::string place_in(const Object& object, u64 address);

// The access of `actor` that a finding is about; the functions below give it a code and words.
class BadAccess {
 public:
  BadAccess(std::string actor, engine::AccessKind kind, std::string_view space, u64 address, u64 size);

  Finding outside(const Object& object) const;
  Finding misaligned(const Object& object, u64 alignment) const;
  Finding forbidden(const Object& object, std::string_view why) const;
  // An address that `owner`, the allocation that it was derived from or lies nearest to, does not serve.
  Finding in_global_memory(const std::optional<memory::Allocation>& owner) const;
  Finding stray(std::string_view what) const;
  Finding about(Code code, const Object* object, std::string_view what) const;

 private:
  Finding unowned() const;

  std::string actor_;
  engine::AccessKind kind_;
  Access access_;
};

}  // namespace cuwhy::checks
