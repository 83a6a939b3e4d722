#include "core/binary/cubin.h"

#include <elf.h>

#include <cstring>

namespace cuwhy::binary {
namespace {

template <class T>
T read_at(Bytes bytes, u64 offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string_view symbol_name(const Elf& cubin, u32 number) {
  const Bytes names = cubin.section(".strtab").value_or(Bytes{});
  const u32 start =
      read_at<Elf64_Sym>(cubin.section(".symtab").value_or(Bytes{}), u64{number} * sizeof(Elf64_Sym)).st_name;
  if (start >= names.size()) return {};
  const auto* text = reinterpret_cast<const char*>(names.data()) + start;
  return {text, strnlen(text, names.size() - start)};
}

}  // namespace

u32 register_count(const Elf& cubin, std::string_view kernel) {
  // A record has a format, an attribute, and a value or the size of what follows.
  constexpr u8 kSized = 4;
  constexpr u8 kRegisterCount = 0x2f;
  const Bytes records = cubin.section(".nv.info").value_or(Bytes{});
  for (u64 at = 0; at + 4 <= records.size(); at += 4) {
    if (records[at] != kSized) continue;
    if (records[at + 1] == kRegisterCount && symbol_name(cubin, read_at<u32>(records, at + 4)) == kernel)
      return read_at<u32>(records, at + 8);
    at += read_at<u16>(records, at + 2);
  }
  return 0;
}

}  // namespace cuwhy::binary
