#include "core/binary/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "core/binary/tables.h"

namespace cuwhy::binary {
namespace {

constexpr u64 kMostSections = 1 << 22;

}  // namespace

std::optional<Bytes> Elf::section(std::string_view name) const {
  for (const Section& candidate : sections) {
    if (candidate.name == name) return candidate.contents;
  }
  return std::nullopt;
}

std::vector<Symbol> Elf::functions() const {
  std::vector<Symbol> found;
  for (const u32 type : {SHT_DYNSYM, SHT_SYMTAB}) {
    const auto table = std::ranges::find(sections, type, &Section::type);
    if (table == sections.end() || table->link >= sections.size()) continue;
    for (size_t i = 0; i < table->contents.size() / sizeof(Elf64_Sym); ++i) {
      const auto symbol = entry_at<Elf64_Sym>(table->contents, i);
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      found.push_back(
          {name_at(sections[table->link].contents, symbol.st_name), symbol.st_value, symbol.st_size});
    }
  }
  return found;
}

bool is_elf(Bytes bytes) {
  return bytes.size() >= SELFMAG && std::memcmp(bytes.data(), ELFMAG, SELFMAG) == 0;
}

Result<Elf> read_elf(Bytes bytes) {
  if (!is_elf(bytes) || bytes.size() < sizeof(Elf64_Ehdr)) return error("it is not an ELF file");
  const auto header = entry_at<Elf64_Ehdr>(bytes, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return error("it is not a 64-bit little-endian ELF file");
  }
  Elf elf{.type = header.e_type,
          .machine = header.e_machine,
          .abi_version = header.e_ident[EI_ABIVERSION],
          .version = header.e_version,
          .flags = header.e_flags};
  if (header.e_shoff == 0) return elf;
  const Error damaged{"its table of sections is damaged"};
  const auto head = slice(bytes, header.e_shoff, sizeof(Elf64_Shdr));
  if (!head || header.e_shentsize != sizeof(Elf64_Shdr)) return damaged;
  // The first entry holds the numbers that are too large for the header.
  const auto first = entry_at<Elf64_Shdr>(*head, 0);
  const u64 count = header.e_shnum == 0 ? first.sh_size : header.e_shnum;
  const u64 names_index = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
  if (count > kMostSections) return error("it claims {} sections, and the limit is {}", count, kMostSections);
  const auto table = slice(bytes, header.e_shoff, count * sizeof(Elf64_Shdr));
  if (!table || names_index >= count) return damaged;
  const auto names_entry = entry_at<Elf64_Shdr>(*table, names_index);
  const Bytes names = slice(bytes, names_entry.sh_offset, names_entry.sh_size).value_or(Bytes{});
  for (size_t i = 0; i < count; ++i) {
    const auto entry = entry_at<Elf64_Shdr>(*table, i);
    // Cubins give their sections without contents types of their own.
    const auto contents =
        entry.sh_type == SHT_NOBITS ? Bytes{} : slice(bytes, entry.sh_offset, entry.sh_size);
    if (!contents && entry.sh_type < SHT_LOPROC) return error("section {} runs past the end of the file", i);
    elf.sections.push_back(
        {name_at(names, entry.sh_name), entry.sh_type, entry.sh_link, contents.value_or(Bytes{})});
  }
  return elf;
}

}  // namespace cuwhy::binary
