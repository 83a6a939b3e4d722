// The device's side of the init check: which bytes copies, fills, libraries and host operators have written.
// These do nothing while the check is off.
#pragma once

#include "virtual_gpu/checks/init/written_memory.h"
#include "virtual_gpu/device/copy.h"
#include "virtual_gpu/device/work/work.h"
#include "virtual_gpu/engine/heap.h"

namespace cuwhy::device {

// Null while the check is off.
checks::WrittenMemory* written_memory();
void follow_pieces_of(engine::Heap& heap);

void note_written(u64 address, u64 width, std::span<const Axis> axes);
// What was not written stays so in its copy. PyTorch's copies to the host return a tensor's values.
void note_copied(Region to, Region from, Shape shape);
// A host operator has copied these bytes to the host.
void note_returned(u64 address, u64 width, std::span<const Axis> axes);
// An operand of a product on the host. Its result counts as written, so this is the last chance to warn.
void note_multiplied(std::string_view actor, u64 address, u64 width, std::span<const Axis> axes);

}  // namespace cuwhy::device
