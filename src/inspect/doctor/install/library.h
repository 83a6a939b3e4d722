// A binary on disk. It is mapped, so only the pages that a check reads cost anything.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "core/binary/dynamic.h"
#include "inspect/doctor/install/device_code.h"

namespace cuwhy::doctor {

class Library {
 public:
  // `bytes` must outlive it.
  static Result<std::unique_ptr<Library>> read(binary::Bytes bytes, std::string path);

  std::string path;  // Without links.
  binary::Bytes bytes;
  binary::Elf elf;
  binary::Dynamic dynamic;
  DeviceCode device_code;

  // Whether an x86-64 process could load it.
  bool is_native() const;
  const std::vector<binary::LinkSymbol>& symbols() const;
  bool exports(std::string_view symbol) const;
  bool needs_torch() const;
  // Has GPU code, or needs PyTorch or one of NVIDIA's libraries.
  bool concerns_cuda() const;

 private:
  mutable std::optional<std::vector<binary::LinkSymbol>> symbols_;
  mutable std::optional<std::unordered_set<std::string_view>> exports_;
};

// Opens each file once, by whatever path.
class Libraries {
 public:
  struct Opened {
    const Library* library = nullptr;
    std::string problem;      // Why there is none.
    bool is_damaged = false;  // It starts as an ELF file, but is not whole.
    bool is_foreign = false;  // It could be read, and is no binary that we know.
  };

  const Opened& open(const std::string& path);

 private:
  struct Entry {
    std::shared_ptr<const void> mapping;
    std::unique_ptr<Library> library;
    Opened opened;
  };

  static Entry map(const std::string& path);

  std::map<std::string, Entry> by_real_path_;
  std::map<std::string, const Opened*> by_path_;
};

// "libcudart" for libcudart.so.12, and for a wheel's renamed libcudart-d0da41ae.so.11.0 or
// libcudart.41118559.so.12.
std::string family_of(std::string_view file_name);

// The first number after ".so.", or 0.
int abi_number_of(std::string_view file_name);

bool is_torch_library(std::string_view file_name);
bool is_nvidia_library(std::string_view file_name);
// Comes with the driver, so a machine without a GPU lacks it.
bool is_driver_library(std::string_view file_name);

}  // namespace cuwhy::doctor
