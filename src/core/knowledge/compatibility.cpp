#include "core/knowledge/compatibility.h"

#include <algorithm>
#include <charconv>

#include "core/knowledge/table.h"
#include "core/knowledge/version.h"

namespace cuwhy::knowledge {
namespace {

const std::vector<Row>& table(std::string_view name) {
  static const Row file = read_file("compatibility");
  return file.rows(name);
}

}  // namespace

int major_of(std::string_view version) {
  int major = 0;
  std::from_chars(version.data(), version.data() + version.size(), major);
  return major;
}

std::string cuda_of_driver(std::string_view driver) {
  // A branch's Windows drivers have the next few numbers.
  constexpr int kBranchWidth = 5;
  const int branch = major_of(driver);
  if (branch >= major_of(table("release").back().text("driver")) + kBranchWidth) return "";
  std::string cuda;
  for (const Row& release : table("release")) {
    if (major_of(release.text("driver")) <= branch) cuda = release.text("cuda");
  }
  return cuda;
}

std::string driver_of_cuda(std::string_view cuda) {
  for (const Row& release : table("release")) {
    if (std::is_gteq(compare_versions(release.text("cuda"), cuda)))
      return std::to_string(major_of(release.text("driver")));
  }
  return "";
}

std::string oldest_driver_cuda_for(std::string_view runtime) {
  constexpr int kFirstWithMinorCompatibility = 11;
  const int major = major_of(runtime);
  return major >= kFirstWithMinorCompatibility ? std::to_string(major) + ".0" : std::string(runtime);
}

std::string cuda_of_ptx(std::string_view isa) {
  for (const Row& release : table("release")) {
    if (std::is_gteq(compare_versions(release.text("ptx"), isa))) return release.text("cuda");
  }
  // Past the table: since CUDA 13.0 and PTX 9.0, the two have moved in step.
  return std::to_string(major_of(isa) + 4) + std::string(isa.substr(std::min(isa.find('.'), isa.size())));
}

std::optional<Architecture> find_architecture(std::string_view arch) {
  for (const Row& row : table("architecture")) {
    if (row.text("arch") == arch)
      return Architecture{row.text("name"), row.text("first_cuda"), row.text("last_cuda")};
  }
  return std::nullopt;
}

}  // namespace cuwhy::knowledge
