// The one place where a user's bytes become text. RapidJSON reads the byte order mark, and converts.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace cuwhy::report {

// Gives the next piece of a stream, which is valid until the next call. An empty one is the end.
using Pieces = std::function<std::string_view()>;

// In UTF-8, without the mark. Bytes that are not UTF-16 or UTF-32 pass unchanged. The first piece must hold
// the first four bytes, if there are as many.
Pieces as_utf8(Pieces bytes);

// The same for a whole file. The result is the end of `bytes`, or all of `storage`.
std::string_view as_utf8(std::string_view bytes, std::string& storage);

}  // namespace cuwhy::report
