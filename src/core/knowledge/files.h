// The text of knowledge/*.toml, which the build embeds. Apart from the parser, so that an edit builds
// quickly.
#pragma once

#include <string_view>

namespace cuwhy::knowledge {

// `name` is without folder and suffix. Throws if there is no such file.
std::string_view embedded_file(std::string_view name);

}  // namespace cuwhy::knowledge
