// From the bytes of a file, however it was saved, to its text.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/support/result.h"

namespace cuwhy::triage {

// Gives the next piece, which is valid until the next call. An empty one is the end.
using Source = std::function<Result<std::string_view>()>;
using Sink = std::function<void(std::string_view)>;

Source file_source(int descriptor);

// Undoes gzip, UTF-16, UTF-32 and a notebook's JSON. What came before a failure has reached `sink`.
Result<> read_text(Source bytes, const Sink& sink);

}  // namespace cuwhy::triage
