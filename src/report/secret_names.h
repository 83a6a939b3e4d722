// What the name of a variable, option or key says about its value.
#pragma once

#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::report {

// In machine learning, most tokens are words and most keys belong to dictionaries.
enum class Secrecy : u8 {
  None,      // `pad_token`, `max_tokens`, `label_key`, `token_file`
  Possible,  // `key`: only if the value looks random
  Likely,    // `token`: unless the value is a number or a word of a vocabulary
  Certain,   // `password`, `hf_token`, `api_key`
};

// In any style: `--api-key`, `apiKey`, `API_KEY`, `logger.api.key`.
Secrecy secrecy_of(std::string_view name);

}  // namespace cuwhy::report
