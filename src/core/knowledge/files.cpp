#include "core/knowledge/files.h"

#include <stdexcept>
#include <string>

namespace cuwhy::knowledge {

std::string_view embedded_file(std::string_view name) {
  struct File {
    std::string_view name;
    std::string_view text;
  };
  static constexpr File kFiles[] = {
#include "files.inc"
  };
  for (const File& file : kFiles) {
    if (file.name == std::string(name) + ".toml") return file.text;
  }
  throw std::logic_error("this build has no knowledge/" + std::string(name) + ".toml");
}

}  // namespace cuwhy::knowledge
