#include "core/support/memory_file.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace cuwhy {

bool write_and_close(int descriptor, std::span<const std::string> pieces) {
  std::FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
  if (file == nullptr) return false;
  const bool written = std::ranges::all_of(pieces, [file](const std::string& piece) {
    return std::fwrite(piece.data(), 1, piece.size(), file) == piece.size();
  });
  return std::fclose(file) == 0 && written;
}

MemoryFile::MemoryFile(std::span<const std::string> pieces)
    : file_(memfd_create("cuwhy", MFD_CLOEXEC)), whole_(write_and_close(dup(file_), pieces)) {}

MemoryFile::~MemoryFile() { close(file_); }

std::string MemoryFile::path(const std::string& process) const {
  return fmt::format("/proc/{}/fd/{}", process, whole_ ? file_ : -1);
}

}  // namespace cuwhy
