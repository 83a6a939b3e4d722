#include "virtual_gpu/memory/reservation.h"

#include <sys/mman.h>

#include <algorithm>

namespace cuwhy::memory {
namespace {

void* map_nothing(void* place, u64 size) {
  return mmap(place, size, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place != nullptr ? MAP_FIXED : 0), -1, 0);
}

template <class Mappings, class Visit>
void for_each_overlapping(Mappings& mappings, u64 address, u64 size, Visit visit) {
  for (auto at = mappings.upper_bound(address); at != mappings.end() && at->second.address < address + size;)
    visit((at++)->second);
}

}  // namespace

std::shared_ptr<Reservation> Reservation::create(u64 address, u64 size) {
  void* view = map_nothing(nullptr, size);
  if (view == MAP_FAILED) return nullptr;
  return std::shared_ptr<Reservation>(new Reservation(address, size, static_cast<u8*>(view)));
}

Reservation::~Reservation() { munmap(view_, size_); }

bool Reservation::map(u64 address, u64 size, std::shared_ptr<PhysicalMemory> memory, SharedStack at) {
  if (!memory->show_at(host_place(address), size)) return false;
  const std::lock_guard lock(mutex_);
  for_each_overlapping(mappings_, address, size, [this](const Mapping& old) { mappings_.erase(old.end()); });
  mappings_[address + size] = {
      .address = address, .size = size, .memory = std::move(memory), .mapped_at = std::move(at)};
  return true;
}

void Reservation::unmap(u64 address, u64 size, const SharedStack& at) {
  const std::lock_guard lock(mutex_);
  map_nothing(host_place(address), size);
  for_each_overlapping(mappings_, address, size, [&at](Mapping& mapping) {
    mapping.memory = nullptr;
    mapping.grants = {};
    mapping.unmapped_at = at;
  });
  gather_runs();
}

void Reservation::set_access(u64 address, u64 size, u64 devices, Grants grants) {
  const std::lock_guard lock(mutex_);
  for_each_overlapping(mappings_, address, size, [=](Mapping& mapping) {
    mapping.grants = {(mapping.grants.readers & ~devices) | grants.readers,
                      (mapping.grants.writers & ~devices) | grants.writers};
  });
  gather_runs();
}

void Reservation::gather_runs() {
  runs_.clear();
  for (const auto& [end, mapping] : mappings_) {
    if (mapping.grants.readers == 0) continue;
    const int device = mapping.memory->device();
    if (!runs_.empty() && runs_.back().end() == mapping.address && runs_.back().device == device &&
        runs_.back().grants == mapping.grants) {
      runs_.back().size += mapping.size;
    } else {
      runs_.push_back({mapping.address, mapping.size, host_place(mapping.address), device, mapping.grants});
    }
  }
}

std::vector<Mapping> Reservation::mappings_in(u64 address, u64 size) const {
  const std::lock_guard lock(mutex_);
  std::vector<Mapping> live;
  for_each_overlapping(mappings_, address, size, [&live](const Mapping& mapping) {
    if (mapping.memory) live.push_back(mapping);
  });
  return live;
}

std::optional<Mapping> Reservation::mapping_at(u64 address) const {
  const std::lock_guard lock(mutex_);
  const auto found = mappings_.upper_bound(address);
  if (found == mappings_.end() || found->second.address > address) return std::nullopt;
  return found->second;
}

Reservation::Runs::const_iterator Reservation::find_run(u64 address) const {
  const auto found = std::ranges::upper_bound(runs_, address, {}, &Run::end);
  return found != runs_.end() && found->address <= address ? found : runs_.end();
}

Run Reservation::run_at(u64 address) const {
  const std::lock_guard lock(mutex_);
  const auto run = find_run(address);
  return run == runs_.end() ? Run{} : *run;
}

Run Reservation::stretch_at(u64 address) const {
  const std::lock_guard lock(mutex_);
  const auto run = find_run(address);
  if (run == runs_.end()) return {};
  auto first = run;
  auto last = run;
  while (first != runs_.begin() && std::prev(first)->end() == first->address) --first;
  while (std::next(last) != runs_.end() && std::next(last)->address == last->end()) ++last;
  return {first->address, last->end() - first->address, first->data, run->device, run->grants};
}

Run Reservation::nearest_run(u64 address) const {
  const std::lock_guard lock(mutex_);
  const auto distance = [address](const Run& run) {
    return address < run.address ? run.address - address : address - run.end();
  };
  return runs_.empty() ? Run{} : *std::ranges::min_element(runs_, {}, distance);
}

std::optional<u64> Reservation::first_denied(u64 address, u64 size, u64 devices, bool writes) const {
  const std::lock_guard lock(mutex_);
  for (u64 next = address; next - address < size;) {
    const auto run = find_run(next);
    if (run == runs_.end() || !run->grants.allow(devices, writes)) return next;
    next = run->end();
  }
  return std::nullopt;
}

}  // namespace cuwhy::memory
