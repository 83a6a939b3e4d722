#include "core/binary/register_limit.h"

#include <algorithm>
#include <charconv>

namespace cuwhy::binary {

u32 register_limit_in(std::string_view options) {
  constexpr std::string_view kLimit = "maxrregcount";
  if (options.find("maxntid") != std::string_view::npos) return kRegistersThatAlwaysFit;
  const size_t at = options.rfind(kLimit);
  if (at == std::string_view::npos) return kNoRegisterLimit;
  options.remove_prefix(std::min(options.find_first_not_of("= ", at + kLimit.size()), options.size()));
  u32 limit = kRegistersThatAlwaysFit;
  std::from_chars(options.begin(), options.end(), limit);
  return limit == 0 ? kNoRegisterLimit : std::min(limit, kNoRegisterLimit);
}

}  // namespace cuwhy::binary
