#include "virtual_gpu/device/host_memory.h"

#include <sys/mman.h>

#include <cerrno>

#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {
namespace {

constexpr u64 kPage = 4096;
// MADV_POPULATE_READ and MADV_POPULATE_WRITE, from Linux 5.14. Older headers lack them.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

bool in_host_range(u64 address, u64 size) {
  return address < memory::kFirstDeviceAddress && size < memory::kFirstDeviceAddress;
}

bool populate(u64 address, u64 size, int advice) {
  return madvise(host_pointer(address - address % kPage), size + address % kPage, advice) == 0;
}

}  // namespace

bool is_mapped(u64 address, u64 size) {
  return in_host_range(address, size) &&
         msync(host_pointer(address - address % kPage), size + address % kPage, MS_ASYNC) == 0;
}

bool is_accessible(u64 address, u64 size, bool for_writing) {
  static const bool can_populate = populate(address_of(&errno), 1, kPopulateWrite);
  if (size == 0) return true;
  if (!can_populate) return is_mapped(address, size);
  // A range with a hole would be populated up to the hole first, which may be gigabytes.
  if (size > kPage ? !is_mapped(address, size) : !in_host_range(address, size)) return false;
  return populate(address, size, for_writing ? kPopulateWrite : kPopulateRead);
}

}  // namespace cuwhy::device
