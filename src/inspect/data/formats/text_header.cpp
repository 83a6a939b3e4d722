#include "inspect/data/formats/text_header.h"

#include <charconv>

#include "core/support/strings.h"
#include "inspect/data/files.h"
#include "inspect/data/paths.h"

namespace cuwhy::data {
namespace {

constexpr size_t kMostLines = 1 << 16;
constexpr size_t kMostAxes = 16;

Error damaged() { return {"its header is damaged or cut short"}; }

template <class T>
bool take_number(std::string_view& text, T& number) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n,"), text.size()));
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  text.remove_prefix(end - text.begin());
  return failure == std::errc{};
}

}  // namespace

std::string TextHeader::text(std::string_view key) const {
  const auto found = fields.find(key);
  return found == fields.end() ? "" : found->second;
}

Result<TextHeader> read_text_header(std::string_view bytes, char separator, std::string_view last_key) {
  TextHeader header;
  for (size_t lines = 0; !bytes.empty(); ++lines) {
    if (lines == kMostLines) return error("its header has more than the limit of {} lines", kMostLines);
    const std::string_view line = take_line(bytes);
    if (line.empty() && last_key.empty()) break;
    const size_t middle = line.find(separator);
    // NRRD's `key:=value` is the writer's own.
    if (middle == std::string_view::npos || line.substr(middle).starts_with(":=")) continue;
    std::string key = lower_case(trimmed(line.substr(0, middle)));
    std::erase(key, ' ');
    header.fields[key] = trimmed(line.substr(middle + 1));
    if (!key.empty() && key == last_key) break;
  }
  header.rest = bytes;
  return header;
}

Result<Mask> describe_array(std::span<const NamedType> types, const std::string& type,
                            std::string_view lengths) {
  Mask mask;
  for (u64 length = 0; mask.shape.size() < kMostAxes && take_number(lengths, length);)
    mask.shape.push_back(length);
  if (mask.shape.empty() || !lengths.empty() || type.empty()) return damaged();
  const std::string wanted = '|' + lower_case(type) + '|';
  const auto found = std::ranges::find_if(
      types, [&](const NamedType& each) { return each.names.find(wanted) != std::string_view::npos; });
  if (found == types.end()) return error("its type `{}` is not an integer or a float", type.substr(0, 30));
  mask.element = found->element;
  mask.width = found->width;
  if (mask.size() * mask.width > kLargestData) return too_large();
  return mask;
}

Result<std::string_view> read_data_file(const std::string& header_path, const std::string& name,
                                        Buffer& buffer) {
  if (name == "LIST" || name.starts_with("LIST ") || name.find('%') != std::string::npos)
    return Error{"its data is spread over several files, which cuwhy does not read"};
  // A report shows values, so a header must not bring in just any file of this machine.
  const std::string path = portable_path(name);
  if (header_path.empty() || path.starts_with('/') || ('/' + path).find("/../") != std::string::npos)
    return Error{"its data file lies outside its own folder"};
  Result<std::string_view> bytes = read_bytes(join_path(folder_of(header_path), path), buffer);
  if (!bytes) return error("its data file `{}`: {}", name.substr(0, 200), bytes.error().message);
  return bytes;
}

Result<std::string_view> after_skip(std::string_view bytes, const std::string& count, const Mask& mask) {
  if (count == "-1") return bytes.substr(bytes.size() - std::min(bytes.size(), mask.size() * mask.width));
  u64 skipped = 0;
  if (std::string_view digits = count; !digits.empty() && !take_number(digits, skipped)) return damaged();
  return bytes.substr(std::min(skipped, bytes.size()));
}

Result<Mask> with_numbers(Mask mask, std::string_view text, Buffer& buffer) {
  const Error short_of_numbers{"its numbers are damaged or cut short"};
  mask.element = Element::Float;
  mask.width = sizeof(double);
  mask.big_endian = false;
  const u64 count = mask.size();
  if (count > text.size()) return short_of_numbers;
  if (count * mask.width > kLargestData) return too_large();
  u8* elements = buffer.reset(count * mask.width);
  for (u64 index = 0; index < count; ++index) {
    double number = 0;
    if (!take_number(text, number)) return short_of_numbers;
    std::memcpy(elements + index * sizeof(number), &number, sizeof(number));
  }
  mask.data = reinterpret_cast<const char*>(elements);
  return mask;
}

}  // namespace cuwhy::data
