#include <span>

#include "preload/shims/abi.h"
#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/allocation.h"

namespace cuwhy::shims {
namespace {

using namespace device;

Status allocate_async(u64* out, u64 size, Handle stream) { return allocate_in_stream(out, size, 0, stream); }
BOTH_ARE(Context, cudaMallocAsync, cuMemAllocAsync, allocate_async);
BOTH_ARE(Context, cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync, allocate_in_stream);
BOTH_ARE(Cleanup, cudaFreeAsync, cuMemFreeAsync, free_in_stream);

Status get_default(Handle* pool, int device) {
  CUWHY_TRY(check_device(device));
  return give(pool, default_pool(device));
}
BOTH_ARE(Gpu, cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, get_default);

Status get_current(Handle* pool, int device) {
  CUWHY_TRY(check_device(device));
  return give(pool, current_pool(device));
}
BOTH_ARE(Gpu, cudaDeviceGetMemPool, cuDeviceGetMemPool, get_current);

Status set_current(int device, Handle pool) {
  CUWHY_TRY(check_device(device));
  return pools().find(pool) ? give(&current_pool(device), pool) : Status::InvalidValue;
}
BOTH_ARE(Gpu, cudaDeviceSetMemPool, cuDeviceSetMemPool, set_current);

Status create(Handle* pool, const abi::PoolProperties* properties) {
  if (properties == nullptr) return refuse_argument("was given no properties");
  if (properties->location.type != abi::Location::kDevice) return unsupported("for a pool of host memory");
  CUWHY_TRY(check_device(properties->location.id));
  return pools().add(
      std::make_shared<Pool>(Pool{.device = properties->location.id, .limit = properties->most_bytes}), pool);
}
BOTH_ARE(Gpu, cudaMemPoolCreate, cuMemPoolCreate, create);

Status destroy(Handle pool) {
  const auto found = pools().find(pool);
  if (!found) return Status::InvalidValue;
  if (pool == default_pool(found->device)) return refuse_argument("cannot destroy a device's default pool");
  if (pool == current_pool(found->device)) current_pool(found->device) = default_pool(found->device);
  return pools().remove(pool);
}
BOTH_ARE(Cleanup, cudaMemPoolDestroy, cuMemPoolDestroy, destroy);

// Null for an attribute that is not a number of bytes.
u64* byte_count(Pool& pool, int attribute) {
  switch (attribute) {
    case abi::kReleaseThreshold:
      return &pool.release_threshold;
    case abi::kReservedNow:
    case abi::kUsedNow:
      return &pool.used;
    case abi::kReservedAtMost:
      return &pool.most_reserved;
    case abi::kUsedAtMost:
      return &pool.most_used;
    default:
      return nullptr;
  }
}

int* reuse_policy(Pool& pool, int attribute) {
  const auto index = static_cast<size_t>(attribute - abi::kFirstReusePolicy);
  return index < pool.reuse_policies.size() ? &pool.reuse_policies[index] : nullptr;
}

Status get_attribute(Handle pool, int attribute, void* out) {
  const auto found = pools().find(pool);
  if (!found) return Status::InvalidValue;
  if (const u64* bytes = byte_count(*found, attribute)) return give(static_cast<u64*>(out), *bytes);
  if (const int* policy = reuse_policy(*found, attribute)) return give(static_cast<int*>(out), *policy);
  return unsupported(fmt::format("for attribute {}", attribute));
}
BOTH_ARE(Gpu, cudaMemPoolGetAttribute, cuMemPoolGetAttribute, get_attribute);

Status set_attribute(Handle pool, int attribute, const void* value) {
  const auto found = pools().find(pool);
  if (!found) return Status::InvalidValue;
  if (value == nullptr) return refuse_argument("was given a null pointer");
  if (int* policy = reuse_policy(*found, attribute)) return give(policy, *static_cast<const int*>(value));
  u64* bytes = byte_count(*found, attribute);
  if (bytes == nullptr || bytes == &found->used)
    return refuse_argument(fmt::format("cannot set attribute {}", attribute));
  // A high-water mark can only be reset, to the present level.
  return give(bytes, attribute == abi::kReleaseThreshold ? *static_cast<const u64*>(value) : found->used);
}
BOTH_ARE(Gpu, cudaMemPoolSetAttribute, cuMemPoolSetAttribute, set_attribute);

// Access is kept by pair of GPUs, not by pool.
Status set_access(Handle pool, const abi::AccessDescription* descriptions, u64 count) {
  const auto found = pools().find(pool);
  if (!found) return Status::InvalidValue;
  if (descriptions == nullptr) return refuse_argument("was given a null pointer");
  for (const abi::AccessDescription& description : std::span(descriptions, count)) {
    CUWHY_TRY(check_device(description.location.id));
    u64& peers = machine().gpus[description.location.id].pool_peers;
    const u64 bit = u64{1} << found->device;
    peers = description.flags != 0 ? peers | bit : peers & ~bit;
  }
  return Status::Success;
}
BOTH_ARE(Gpu, cudaMemPoolSetAccess, cuMemPoolSetAccess, set_access);

Status get_access(int* flags, Handle pool, const abi::Location* location) {
  const auto found = pools().find(pool);
  if (!found || location == nullptr) return Status::InvalidValue;
  CUWHY_TRY(check_device(location->id));
  const bool granted = (machine().gpus[location->id].pool_peers >> found->device & 1) != 0;
  return give(flags, granted || location->id == found->device ? abi::kReadWriteAccess : 0);
}
BOTH_ARE(Gpu, cudaMemPoolGetAccess, cuMemPoolGetAccess, get_access);

BOTH_ARE(Gpu, cudaMemPoolTrimTo, cuMemPoolTrimTo, take_hint);

// What a graph allocates is counted in its stream's pool.
Status graph_memory(int /*device*/, int /*attribute*/, u64* bytes) { return give(bytes, 0); }
BOTH_ARE(Gpu, cudaDeviceGetGraphMemAttribute, cuDeviceGetGraphMemAttribute, graph_memory);
BOTH_ARE(Gpu, cudaDeviceSetGraphMemAttribute, cuDeviceSetGraphMemAttribute, take_hint);
BOTH_ARE(Gpu, cudaDeviceGraphMemTrim, cuDeviceGraphMemTrim, take_hint);

}  // namespace
}  // namespace cuwhy::shims
