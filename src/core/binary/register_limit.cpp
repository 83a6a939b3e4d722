#include "core/binary/register_limit.h"

#include <algorithm>
#include <charconv>

namespace cuwhy::binary {
namespace {

constexpr std::string_view kComment = "\n// cuwhy: maxrregcount=";

}  // namespace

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

std::string register_limit_comment(u32 limit) {
  return limit >= kNoRegisterLimit ? "" : std::string(kComment) + std::to_string(limit) + '\n';
}

u32 register_limit_of_ptx(std::string_view ptx) {
  const size_t at = ptx.rfind(kComment);
  return at == std::string_view::npos ? kNoRegisterLimit : register_limit_in(ptx.substr(at));
}

}  // namespace cuwhy::binary
