#include "preload/recorder/objects.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace cuwhy::recorder {
namespace {

Object describe(const dl_phdr_info& binary) {
  Object object{.begin = ~u64{0}, .base = binary.dlpi_addr, .path = binary.dlpi_name};
  for (const Elf64_Phdr& segment : std::span(binary.dlpi_phdr, binary.dlpi_phnum)) {
    const u64 start = object.base + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) object.dynamic = pointer_to<Elf64_Dyn>(start);
    if (segment.p_type != PT_LOAD) continue;
    object.begin = std::min(object.begin, start);
    object.end = std::max(object.end, start + segment.p_memsz);
  }
  return object;
}

// 0 if it has no such table. The loader has added the base to some of these addresses, and not to others.
u64 table_of(const Object& object, i64 tag) {
  for (const Elf64_Dyn* entry = object.dynamic; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_ptr + (object.holds(entry->d_un.d_ptr) ? 0 : object.base);
  }
  return 0;
}

}  // namespace

Object object_at(u64 address) {
  std::pair<u64, Object> search{address, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t, void* state) {
        auto& [wanted, found] = *static_cast<std::pair<u64, Object>*>(state);
        const Object object = describe(*binary);
        if (!object.holds(wanted)) return 0;
        found = object;
        return 1;
      },
      &search);
  return search.second;
}

const Object& own_object() {
  static const Object own = object_at(reinterpret_cast<u64>(&describe));
  return own;
}

std::vector<std::string> loaded_paths() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t, void* state) {
        static_cast<std::vector<std::string>*>(state)->emplace_back(binary->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::vector<Object> loaded_objects() {
  std::vector<Object> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t, void* state) {
        static_cast<std::vector<Object>*>(state)->push_back(describe(*binary));
        return 0;
      },
      &objects);
  return objects;
}

bool has_symbol_with(const Object& object, std::string_view part) {
  const char* names = pointer_to<char>(table_of(object, DT_STRTAB));
  for (const Elf64_Dyn* entry = object.dynamic; names != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRSZ)
      return std::string_view(names, entry->d_un.d_val).find(part) != std::string::npos;
  }
  return false;
}

std::vector<const char*> cuda_versions_needed(const Object& object) {
  std::vector<const char*> versions;
  const char* names = pointer_to<char>(table_of(object, DT_STRTAB));
  for (u64 at = table_of(object, DT_VERNEED); at != 0 && names != nullptr;) {
    const Elf64_Verneed& library = *pointer_to<Elf64_Verneed>(at);
    u64 version_at = at + library.vn_aux;
    for (int i = 0; i < library.vn_cnt; ++i) {
      const Elf64_Vernaux& version = *pointer_to<Elf64_Vernaux>(version_at);
      const char* name = names + version.vna_name;
      if (std::string_view(name).starts_with("libcu")) versions.push_back(name);
      version_at += version.vna_next;
    }
    at = library.vn_next == 0 ? 0 : at + library.vn_next;
  }
  return versions;
}

}  // namespace cuwhy::recorder
