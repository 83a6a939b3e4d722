// knowledge/compatibility.toml: drivers, CUDA releases, PTX versions and architectures.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cuwhy::knowledge {

struct Architecture {
  std::string name;        // "Ampere".
  std::string first_cuda;  // The first release that compiles for it.
  std::string last_cuda;   // Empty while it is supported.
};

// 12 for "12.9", and 0 for what starts with no number.
int major_of(std::string_view version);

// The CUDA version of a Linux or Windows driver: "12.2" for "535.104.05". Empty if it is outside the table.
std::string cuda_of_driver(std::string_view driver);

// The branch of the first driver that has this CUDA version: "535" for "12.2". Empty if that is not known.
std::string driver_of_cuda(std::string_view cuda);

// The oldest CUDA version of a driver that runs this runtime's machine code: "12.0" for "12.9".
std::string oldest_driver_cuda_for(std::string_view runtime);

// The first CUDA version whose driver compiles this PTX ISA version: "12.9" for "8.8".
std::string cuda_of_ptx(std::string_view isa);

// By compute capability, such as "8.6".
std::optional<Architecture> find_architecture(std::string_view arch);

}  // namespace cuwhy::knowledge
