// What the dynamic loader reads of an ELF file: the libraries and symbols that it needs and gives.
#pragma once

#include <string_view>
#include <vector>

#include "core/binary/elf.h"

namespace cuwhy::binary {

struct NeededVersion {
  std::string_view library;
  std::string_view version;  // "GLIBCXX_3.4.30".
};

// Points into the file's bytes.
struct Dynamic {
  std::string_view soname;
  std::string_view rpath;
  std::string_view runpath;
  bool symbolic = false;  // Linked with -Bsymbolic: it prefers its own definitions.
  std::vector<std::string_view> needed;
  std::vector<NeededVersion> needed_versions;
  std::vector<std::string_view> defined_versions;
};

struct LinkSymbol {
  enum class Binding : u8 { Local, Global, Weak, Unique };

  std::string_view name;
  Binding binding{};
  bool defined = false;
  bool is_data = false;
};

// A damaged table gives what can be read of it.
Dynamic read_dynamic(const Elf& elf);

// `table` is ".dynsym", or ".symtab", which a stripped file lacks.
std::vector<LinkSymbol> read_symbols(const Elf& elf, std::string_view table);

}  // namespace cuwhy::binary
