#include "core/binary/dynamic.h"

#include <elf.h>

#include <set>

#include "core/binary/tables.h"

namespace cuwhy::binary {
namespace {

// Of libraries or versions; real files have a few hundred at most. It keeps lists that share their entries
// from taking quadratic time.
constexpr size_t kLongestList = 4096;

// Calls `visit(entry, offset)` along a list in which each entry gives the distance to the next.
template <class Entry, class Visit>
void follow(Bytes bytes, u64 offset, u32 Entry::*next, Visit visit) {
  for (size_t count = 0; count < kLongestList; ++count) {
    const auto piece = slice(bytes, offset, sizeof(Entry));
    if (!piece) return;
    const auto entry = entry_at<Entry>(*piece, 0);
    visit(entry, offset);
    if (entry.*next == 0) return;
    offset += entry.*next;
  }
}

void read_tags(Bytes table, Bytes strings, Dynamic& dynamic) {
  for (size_t i = 0; i < table.size() / sizeof(Elf64_Dyn); ++i) {
    const auto [tag, content] = entry_at<Elf64_Dyn>(table, i);
    if (tag == DT_NULL || i == kLongestList) return;
    if (tag == DT_NEEDED) dynamic.needed.push_back(name_at(strings, content.d_val));
    if (tag == DT_SONAME) dynamic.soname = name_at(strings, content.d_val);
    if (tag == DT_RPATH) dynamic.rpath = name_at(strings, content.d_val);
    if (tag == DT_RUNPATH) dynamic.runpath = name_at(strings, content.d_val);
    if (tag == DT_SYMBOLIC || (tag == DT_FLAGS && (content.d_val & DF_SYMBOLIC) != 0))
      dynamic.symbolic = true;
  }
}

void read_needed_versions(Bytes table, Bytes strings, std::vector<NeededVersion>& versions) {
  follow(table, 0, &Elf64_Verneed::vn_next, [&](const Elf64_Verneed& file, u64 offset) {
    if (versions.size() >= kLongestList) return;
    follow(table, offset + file.vn_aux, &Elf64_Vernaux::vna_next, [&](const Elf64_Vernaux& version, u64) {
      if ((version.vna_flags & VER_FLG_WEAK) != 0) return;
      versions.push_back({name_at(strings, file.vn_file), name_at(strings, version.vna_name)});
    });
  });
}

void read_defined_versions(Bytes table, Bytes strings, std::vector<std::string_view>& versions) {
  follow(table, 0, &Elf64_Verdef::vd_next, [&](const Elf64_Verdef& version, u64 offset) {
    if (const auto first = slice(table, offset + version.vd_aux, sizeof(Elf64_Verdaux)))
      versions.push_back(name_at(strings, entry_at<Elf64_Verdaux>(*first, 0).vda_name));
  });
}

LinkSymbol::Binding binding_of(const Elf64_Sym& symbol) {
  switch (ELF64_ST_BIND(symbol.st_info)) {
    case STB_GLOBAL:
      return LinkSymbol::Binding::Global;
    case STB_WEAK:
      return LinkSymbol::Binding::Weak;
    case STB_GNU_UNIQUE:
      return LinkSymbol::Binding::Unique;
    default:
      return LinkSymbol::Binding::Local;
  }
}

}  // namespace

Dynamic read_dynamic(const Elf& elf) {
  Dynamic dynamic;
  std::set<u32> types_read;
  for (const Section& section : elf.sections) {
    if (section.link >= elf.sections.size() || !types_read.insert(section.type).second) continue;
    const Bytes strings = elf.sections[section.link].contents;
    if (section.type == SHT_DYNAMIC) read_tags(section.contents, strings, dynamic);
    if (section.type == SHT_GNU_verneed)
      read_needed_versions(section.contents, strings, dynamic.needed_versions);
    if (section.type == SHT_GNU_verdef)
      read_defined_versions(section.contents, strings, dynamic.defined_versions);
  }
  return dynamic;
}

std::vector<LinkSymbol> read_symbols(const Elf& elf, std::string_view table) {
  std::vector<LinkSymbol> symbols;
  for (const Section& section : elf.sections) {
    if (section.name != table || section.link >= elf.sections.size()) continue;
    // The first entry is no symbol.
    for (size_t i = 1; i < section.contents.size() / sizeof(Elf64_Sym); ++i) {
      const auto symbol = entry_at<Elf64_Sym>(section.contents, i);
      const int type = ELF64_ST_TYPE(symbol.st_info);
      symbols.push_back({name_at(elf.sections[section.link].contents, symbol.st_name), binding_of(symbol),
                         symbol.st_shndx != SHN_UNDEF, type == STT_OBJECT || type == STT_TLS});
    }
    break;
  }
  return symbols;
}

}  // namespace cuwhy::binary
