// The allocators between a program and CUDA. An overrun that stays inside a pool's block cannot be seen.
#pragma once

namespace cuwhy::device {

// For an allocation on the device: if it is a pool's, or PyTorch's without the Python layer, the run is
// incomplete.
void check_allocator(bool is_stream_ordered);

// Whether the current call comes from the allocator that we chose for PyTorch, so that the program's own
// would not have made it.
bool is_from_torch_allocator();

// The Python layer has switched CuPy's pool off, and watches for another.
void trust_cupy();

}  // namespace cuwhy::device
