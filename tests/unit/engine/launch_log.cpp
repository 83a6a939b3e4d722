#include "launch_log.h"

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace cuwhy::test {
namespace {

const char* log_path() { return std::getenv("CUWHY_LAUNCH_LOG"); }

}  // namespace

std::string launch_log_entry(const Rig& rig, const std::vector<u64>& arguments) {
  if (log_path() == nullptr) return {};
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  nlohmann::json header = {{"test", fmt::format("{}.{}", test.test_suite_name(), test.name())},
                           {"ptx", rig.text},
                           {"widths", rig.snippet.widths},
                           {"code", rig.snippet.code},
                           {"blocks", rig.config.grid[0]},
                           {"threads", rig.config.block[0]}};
  std::string bytes;
  for (const u64 argument : arguments) {
    const memory::Extent extent = rig.memory.extent_at(argument);
    // For a pointer, the number is its offset.
    header["numbers"].push_back(argument - extent.address);
    header["sizes"].push_back(extent.size);
    if (extent.data != nullptr) bytes.append(reinterpret_cast<const char*>(extent.data), extent.size);
  }
  return header.dump() + "\n" + bytes;
}

void append_to_launch_log(const std::string& entry) {
  if (!entry.empty()) std::ofstream(log_path(), std::ios::app | std::ios::binary) << entry;
}

}  // namespace cuwhy::test
