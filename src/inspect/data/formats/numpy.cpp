// .npy, as numpy.lib.format describes it.
#include <charconv>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {
namespace {

constexpr size_t kMostAxes = 64;

// What follows `'key':` in the header, which is a Python dict.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return {};
  return header.substr(std::min(header.find_first_not_of(' ', colon + 1), header.size()));
}

Result<> read_type(std::string_view text, Mask& mask) {
  if (text.starts_with('[')) return Error{"it holds records, not numbers"};
  if (text.size() < 4) return Error{"its NumPy header is damaged"};
  const std::string_view type = text.substr(1, text.find(text[0], 1) - 1);
  if (type == "|O") return Error{"it holds pickled Python objects, which cuwhy does not load"};
  constexpr std::string_view kTypes[] = {"b1", "u1", "u2", "u4", "u8", "i1",
                                         "i2", "i4", "i8", "f2", "f4", "f8"};
  if (type.empty() || std::ranges::count(kTypes, type.substr(1)) == 0)
    return error("its type `{}` is not an integer, a bool or a float of up to 64 bits", type.substr(0, 20));
  mask.big_endian = type[0] == '>';
  mask.element = type[1] == 'f' ? Element::Float : (type[1] == 'i' ? Element::Signed : Element::Unsigned);
  mask.width = type[2] - '0';
  return {};
}

bool read_shape(std::string_view text, Mask& mask) {
  if (!text.starts_with('(')) return false;
  while (mask.shape.size() <= kMostAxes) {
    // Python 2 wrote `3L`.
    text.remove_prefix(std::min(text.find_first_not_of("(, L"), text.size()));
    if (text.starts_with(')')) return true;
    const auto [end, failure] = std::from_chars(text.begin(), text.end(), mask.shape.emplace_back());
    if (failure != std::errc{}) return false;
    text.remove_prefix(end - text.begin());
  }
  return false;
}

}  // namespace

Result<Mask> read_npy(std::string_view bytes) {
  const bool first_version = number_at<u8>(bytes, 6) == 1;
  const u64 start = first_version ? 10 : 12;
  const u64 size = first_version ? number_at<u16>(bytes, 8) : number_at<u32>(bytes, 8);
  if (start + size > bytes.size()) return Error{"it is cut short"};
  const std::string_view header = bytes.substr(start, size);
  Mask mask{.column_major = field(header, "fortran_order").starts_with("True")};
  if (const Result<> typed = read_type(field(header, "descr"), mask); !typed) return typed.error();
  if (!read_shape(field(header, "shape"), mask)) return Error{"its NumPy header is damaged"};
  return with_data(std::move(mask), bytes.substr(start + size));
}

}  // namespace cuwhy::data
