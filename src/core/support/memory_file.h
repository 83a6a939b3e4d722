// A file that needs no room on a disk.
#pragma once

#include <span>
#include <string>

namespace cuwhy {

bool write_and_close(int descriptor, std::span<const std::string> pieces);

class MemoryFile {
 public:
  explicit MemoryFile(std::span<const std::string> pieces = {});
  MemoryFile(const MemoryFile&) = delete;
  ~MemoryFile();

  // One that cannot be opened, if memory ran out. Another process needs this one's id.
  std::string path(const std::string& process = "self") const;

 private:
  int file_;
  bool whole_;
};

}  // namespace cuwhy
