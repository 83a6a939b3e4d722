// Reads an ELF file's sections, symbols and dynamic table, and a cubin's counts of registers.
#include "core/binary/cubin.h"
#include "core/binary/dynamic.h"
#include "target.h"

namespace cuwhy::fuzz {
namespace {

void read_elf(Input input) {
  const Result<binary::Elf> elf = binary::read_elf(input);
  if (!elf) return;
  for (const binary::Section& section : elf->sections) {
    touch(section.name);
    touch(as_text(section.contents));
  }
  for (const binary::Symbol& function : elf->functions()) {
    touch(function.name);
    binary::register_count(*elf, function.name);
  }
  for (const char* table : {".dynsym", ".symtab"}) {
    for (const binary::LinkSymbol& symbol : binary::read_symbols(*elf, table)) touch(symbol.name);
  }
  const binary::Dynamic dynamic = binary::read_dynamic(*elf);
  for (const std::string_view text : {dynamic.soname, dynamic.rpath, dynamic.runpath}) touch(text);
  for (const std::string_view name : dynamic.needed) touch(name);
  for (const std::string_view name : dynamic.defined_versions) touch(name);
  for (const binary::NeededVersion& needed : dynamic.needed_versions) touch(needed.version);
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_elf)
