// `--checks leaks`: what the program allocated and had not freed when it reset its device, or exited.
#pragma once

#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

void expect_free(const memory::Extent& extent, SharedStack allocated_at);
void note_free(u64 address);

// A reset would free them, so they are reported first.
void report_leaks_before_reset(int device);

}  // namespace cuwhy::device
