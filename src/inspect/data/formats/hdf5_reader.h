// The child process that calls the HDF5 library, and what it sends back.
#pragma once

#include <array>
#include <string>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {

// `size` bytes follow it: a message, the names with a NUL after each, or an array's elements.
struct Hdf5Reply {
  u64 size = 0;
  bool failed = false;
  Element element = Element::Unsigned;
  u8 width = 1;
  u8 rank = 0;
  std::array<u64, 32> shape{};
};

// Sends the names of the file's arrays, and then each array whose index it receives, as a u64.
void serve_hdf5(const std::string& path, int socket);

}  // namespace cuwhy::data
