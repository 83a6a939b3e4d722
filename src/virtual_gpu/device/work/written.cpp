#include "virtual_gpu/device/work/written.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/session/options.h"
#include "preload/python_frames/annotate.h"
#include "preload/python_frames/context.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/report.h"

namespace cuwhy::device {
namespace {

// The operators whose copies to the host are a tensor's values. Others copy Thrust's structures too.
constexpr auto kReturning = std::to_array<std::string_view>(
    {"aten::to", "aten::_to_copy", "aten::copy_", "aten::item", "aten::_local_scalar_dense",
     "aten::is_nonzero", "aten::equal", "aten::allclose", "aten::nonzero"});

// Until `visit(address, size)` returns false.
template <class Visit>
bool visit_runs(u64 address, u64 width, std::span<const Axis> axes, Visit& visit) {
  if (axes.empty()) return visit(address, width);
  for (u64 index = 0; index < axes.back().count; ++index) {
    if (!visit_runs(address + index * axes.back().step, width, axes.first(axes.size() - 1), visit))
      return false;
  }
  return true;
}

// Passes over a grid in which all is written already.
template <class Visit>
void for_each_run(u64 address, u64 width, std::span<const Axis> given, Visit visit) {
  std::vector<Axis> axes(given.begin(), given.end());
  width = merge_axes(width, axes);
  u64 span = width;
  for (const Axis& axis : axes) span += (axis.count - 1) * axis.step;
  const memory::Extent extent = allocation_at(address);
  if (extent.data == nullptr || span > extent.size - (address - extent.address)) return;
  if (!written_memory()->is_written(address, span)) visit_runs(address, width, axes, visit);
}

void warn(std::string message, u64 address, u64 size) {
  Finding finding = written_memory()->describe(std::move(message), address, size);
  finding.severity = Severity::Warning;
  finding.notes.insert(
      finding.notes.begin(),
      "cuwhy cannot follow them further; they do no harm if the program ignores those results");
  report(std::move(finding));
}

}  // namespace

checks::WrittenMemory* written_memory() {
  static auto* const memory = session::options().checks.has(session::Check::Init)
                                  ? new checks::WrittenMemory(machine().memory)
                                  : nullptr;
  return memory;
}

void follow_pieces_of(engine::Heap& heap) {
  if (written_memory() == nullptr) return;
  heap.on_allocation = [](const memory::Extent& extent) { written_memory()->allocated(extent, nullptr); };
  heap.on_release = [](u64 address) { written_memory()->freed(address); };
}

void note_written(u64 address, u64 width, std::span<const Axis> axes) {
  if (written_memory() == nullptr) return;
  for_each_run(address, width, axes, [](u64 start, u64 size) {
    written_memory()->write(start, size);
    return true;
  });
}

void note_returned(u64 address, u64 width, std::span<const Axis> axes) {
  if (written_memory() == nullptr) return;
  const checks::WrittenMemory& memory = *written_memory();
  bool asked = this_thread().work_site != nullptr;
  for_each_run(address, width, axes, [&](u64 start, u64 size) {
    if (memory.is_written(start, size)) return true;
    const std::string name = std::exchange(asked, true) ? "" : python::current_operator().name;
    if (std::ranges::count(kReturning, name) > 0) {
      report(memory.describe(fmt::format("`{}` returned an uninitialised value to the program", name), start,
                             size));
      return false;
    }
    // Anyone else may be copying structures with their padding, or more than it will look at.
    const auto computed = memory.first_computed(start, size);
    if (computed)
      warn(fmt::format("{} returned a value that was computed from uninitialised memory", this_thread().call),
           *computed, 1);
    const auto gap = computed || python::can_annotate() ? std::nullopt : memory.first_gap(start, size);
    if (gap) warn(fmt::format("{} returned memory that nothing had written", this_thread().call), *gap, 1);
    return !computed && !gap;
  });
}

void note_multiplied(std::string_view actor, u64 address, u64 width, std::span<const Axis> axes) {
  if (written_memory() == nullptr) return;
  for_each_run(address, width, axes, [&](u64 start, u64 size) {
    if (written_memory()->is_written(start, size)) return true;
    warn(fmt::format("{} computed with uninitialised values", actor), start, size);
    return false;
  });
}

void note_copied(Region to, Region from, Shape shape) {
  if (written_memory() == nullptr) return;
  if (to.address < memory::kFirstDeviceAddress) {
    return note_returned(from.address, shape.width,
                         std::array<Axis, 2>{{{shape.rows, from.pitch}, {shape.slices, from.slice_pitch}}});
  }
  for (u64 slice = 0; slice < shape.slices; ++slice) {
    for (u64 row = 0; row < shape.rows; ++row) {
      written_memory()->copy(to.moved_by(0, row, slice).address, from.moved_by(0, row, slice).address,
                             shape.width);
    }
  }
}

}  // namespace cuwhy::device
