// Asks the kernel about the program's own memory, so that a bad host pointer cannot crash us.
#pragma once

#include "core/support/integers.h"

namespace cuwhy::device {

template <class T = u8>
T* host_pointer(u64 address) {
  return reinterpret_cast<T*>(address);
}

inline u64 address_of(const void* pointer) { return reinterpret_cast<u64>(pointer); }

bool is_mapped(u64 address, u64 size = 1);
bool is_accessible(u64 address, u64 size, bool for_writing = false);

}  // namespace cuwhy::device
