// With CUWHY_LAUNCH_LOG set to a file, the tests write their launches there. The hardware suite repeats
// them on a GPU: see tools/hardware/kernels.py.
#pragma once

#include <string>
#include <vector>

#include "rig.h"

namespace cuwhy::test {

// A line of JSON, then the bytes that each argument points into. Empty if no log is kept.
std::string launch_log_entry(const Rig& rig, const std::vector<u64>& arguments);
void append_to_launch_log(const std::string& entry);

}  // namespace cuwhy::test
