// .npy as numpy.lib.format describes it, and .npz, which is a ZIP archive of such files.
#include <fmt/format.h>
#include <libdeflate.h>

#include <charconv>

#include "core/support/strings.h"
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

struct Member {
  std::string name;  // Without ".npy".
  u16 method = 0;
  u32 checksum = 0;
  u64 packed_size = 0;
  u64 size = 0;
  u64 offset = 0;
};

// A file within our limit needs no 64-bit fields in its central directory.
std::vector<Member> members_of(std::string_view zip) {
  std::vector<Member> members;
  const size_t end = zip.rfind("PK\5\6");
  if (end == std::string_view::npos) return members;
  for (u64 at = number_at<u32>(zip, end + 16); at + 46 <= zip.size() && zip.substr(at, 4) == "PK\1\2";) {
    const std::string_view name = zip.substr(at + 46, number_at<u16>(zip, at + 28));
    if (name.ends_with(".npy")) {
      members.push_back({.name = std::string(name.substr(0, name.size() - 4)),
                         .method = number_at<u16>(zip, at + 10),
                         .checksum = number_at<u32>(zip, at + 16),
                         .packed_size = number_at<u32>(zip, at + 20),
                         .size = number_at<u32>(zip, at + 24),
                         .offset = number_at<u32>(zip, at + 42)});
    }
    at += 46 + name.size() + number_at<u16>(zip, at + 30) + number_at<u16>(zip, at + 32);
  }
  return members;
}

bool names_labels(const Member& member) {
  constexpr std::string_view kNames[] = {"label", "labels",  "mask", "masks",        "seg",   "gt",
                                         "gts",   "targets", "y",    "segmentation", "target"};
  return std::ranges::count(kNames, lower_case(member.name)) > 0;
}

Result<Member> choose_member(const std::vector<Member>& members) {
  if (members.empty()) return Error{"it is no NumPy archive, or is cut short"};
  if (members.size() == 1) return members.front();
  if (std::ranges::count_if(members, names_labels) == 1) return *std::ranges::find_if(members, names_labels);
  std::vector<std::string> names;
  for (size_t index = 0; index < std::min<size_t>(members.size(), 8); ++index)
    names.push_back(members[index].name);
  return error("it is not clear which of its arrays ({}) holds the labels; name just one `label` or `mask`",
               fmt::join(names, ", "));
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

Result<Mask> read_npz(std::string_view bytes, Workspace& workspace) {
  const Result<Member> member = choose_member(members_of(bytes));
  if (!member) return member.error();
  if (member->size > kLargestData) return too_large();
  const u64 start = member->offset + 30 + number_at<u16>(bytes, member->offset + 26) +
                    number_at<u16>(bytes, member->offset + 28);
  Result<std::string_view> array = bytes.substr(std::min<u64>(start, bytes.size()), member->packed_size);
  if (member->method != 0) array = inflate(*array, Wrapper::None, member->size, workspace.unpacked);
  if (!array) return array.error();
  if (libdeflate_crc32(0, array->data(), array->size()) != member->checksum)
    return error("its array `{}` is damaged", member->name);
  return read_npy(*array);
}

}  // namespace cuwhy::data
