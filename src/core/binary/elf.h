// The sections and symbols of a 64-bit little-endian ELF file: a program, a library or a cubin.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/binary/fatbin.h"

namespace cuwhy::binary {

struct Section {
  std::string_view name;
  u32 type = 0;
  u32 link = 0;
  Bytes contents;
};

struct Symbol {
  std::string_view name;
  u64 address = 0;
  u64 size = 0;
};

// Points into the bytes that it was read from.
struct Elf {
  u16 type = 0;
  u16 machine = 0;
  u8 abi_version = 0;
  u32 version = 0;
  u32 flags = 0;
  std::vector<Section> sections;

  std::optional<Bytes> section(std::string_view name) const;
  // Those that it defines. A stripped file names only the ones that it exports.
  std::vector<Symbol> functions() const;
};

bool is_elf(Bytes bytes);

// Nothing outside `bytes` is read.
Result<Elf> read_elf(Bytes bytes);

}  // namespace cuwhy::binary
