// nvcc links the runtime into a program or library unless told otherwise. This looks at each binary as it
// is loaded, in every process, and loads the core only for one that has a symbol table and may have a
// runtime, or for the real shared runtime, which a program may open by its path.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../resolve.h"
#include "load_core.h"

struct Binary {
  size_t inside;  // An address.
  size_t base;
  const char* path;
};

static int find_binary(struct dl_phdr_info* candidate, size_t size, void* state) {
  (void)size;
  struct Binary* binary = state;
  for (int i = 0; i < candidate->dlpi_phnum; ++i) {
    const Elf64_Phdr* segment = &candidate->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD ||
        binary->inside - candidate->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
      continue;
    binary->base = candidate->dlpi_addr;
    binary->path = *candidate->dlpi_name == '\0' ? "/proc/self/exe" : candidate->dlpi_name;
    return 1;
  }
  return 0;
}

static bool read_at(int file, void* out, size_t size, size_t offset) {
  return pread(file, out, size, (off_t)offset) == (ssize_t)size;
}

// A file may have the runtime and no device code. Few others import all of these, as the runtime does.
static bool imports_like_runtime(int file, const Elf64_Ehdr* header) {
  static const char* const kImports[] = {"dlopen", "shm_open", "mkfifo", "pthread_rwlock_init"};
  Elf64_Shdr section = {0};
  for (size_t i = 0; i < header->e_shnum && section.sh_type != SHT_DYNSYM; ++i) {
    if (!read_at(file, &section, sizeof section, header->e_shoff + i * sizeof section)) return false;
  }
  if (section.sh_type != SHT_DYNSYM ||
      !read_at(file, &section, sizeof section, header->e_shoff + section.sh_link * sizeof section))
    return false;
  char* const names = malloc(section.sh_size);
  bool has_all = names != NULL && read_at(file, names, section.sh_size, section.sh_offset);
  for (size_t i = 0; has_all && i < sizeof kImports / sizeof *kImports; ++i)
    has_all = memmem(names, section.sh_size, kImports[i], strlen(kImports[i]) + 1) != NULL;
  free(names);
  return has_all;
}

static bool may_have_runtime_and_symbols(int file) {
  static const char kDeviceCode[] = ".nvFatBinSegment";
  static const char kSymbols[] = ".symtab";
  Elf64_Ehdr header;
  Elf64_Shdr names;
  char text[4096];
  if (!read_at(file, &header, sizeof header, 0) || header.e_shnum == 0 ||
      !read_at(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names)) {
    return false;
  }
  const size_t size = names.sh_size < sizeof text ? names.sh_size : sizeof text;
  return read_at(file, text, size, names.sh_offset) &&
         memmem(text, size, kSymbols, sizeof kSymbols) != NULL &&
         (memmem(text, size, kDeviceCode, sizeof kDeviceCode) != NULL || imports_like_runtime(file, &header));
}

// Every binary's start-up code calls this, if something defines it, just before its constructors. It is
// meant for gprof, whose programs define their own.
__attribute__((visibility("default"))) void __gmon_start__(void) {
  struct Binary binary = {.inside = (size_t)__builtin_return_address(0)};
  if (dl_iterate_phdr(find_binary, &binary) == 0) return;
  const int file = open(binary.path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  if (strstr(binary.path, "/libcudart.so") != NULL || may_have_runtime_and_symbols(file)) {
    ((__typeof__(&cuwhy_adopt_static_runtime))core_function("cuwhy_adopt_static_runtime"))(binary.path, file,
                                                                                           binary.base);
  }
  close(file);
}
