#include "preload/python_frames/interpreter.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace cuwhy::python {
namespace {

// From Python 3.14 a frame keeps flags in the low bits of its reference to the code.
constexpr u64 kReferenceTags = 3;

template <class T = const void*>
T field(const void* object, i64 offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof value);
  return value;
}

template <class Pointer>
bool look_up(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  return pointer != nullptr;
}

void append_utf8(std::string& text, u32 character) {
  // Python keeps a file name's undecodable bytes as lone surrogates.
  if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
    text += static_cast<char>(character & 0xff);
    return;
  }
  const int continuations = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xff80U >> continuations) | (character >> (6 * continuations)));
  for (int rest = continuations - 1; rest >= 0; --rest) {
    text += static_cast<char>(0x80 | ((character >> (6 * rest)) & 0x3f));
  }
}

}  // namespace

std::optional<Interpreter> Interpreter::find(const Layout& layout) {
  Interpreter found;
  found.layout_ = layout;
  look_up(found.position_of_, "PyCode_Addr2Location");
  // These functions only read their arguments, which is why they can do without the GIL.
  if (look_up(found.code_type_, "PyCode_Type") &&
      look_up(found.this_thread_, "PyGILState_GetThisThreadState") &&
      look_up(found.line_of_, "PyCode_Addr2Line") && look_up(found.length_of_, "PyUnicode_GetLength") &&
      look_up(found.character_of_, "PyUnicode_ReadChar")) {
    return found;
  }
  return std::nullopt;
}

const void* Interpreter::innermost_frame() const {
  const void* thread = this_thread_();
  if (thread == nullptr) return nullptr;
  const void* frame = field(thread, layout_.thread_frame);
  return frame != nullptr && layout_.cframe_frame >= 0 ? field(frame, layout_.cframe_frame) : frame;
}

u64 Interpreter::digest_frames() const {
  const u64 instruction_bits = layout_.instruction_unit != 0 ? ~u32{0} : ~u64{0};
  // Outer frames have left the cache, and each leads to the next. They mostly lie where they did last time.
  static constinit thread_local std::array<const void*, 32> seen{};
  static constinit thread_local size_t seen_count = 0;
  const void* frame = innermost_frame();
  if (frame == nullptr) return 0;
  for (size_t at = 0; at < seen_count; ++at)
    __builtin_prefetch(static_cast<const char*>(seen[at]) + layout_.frame_previous);
  u64 digest = 0;
  size_t count = 0;
  for (; frame != nullptr; frame = field(frame, layout_.frame_previous)) {
    seen[count++ % seen.size()] = frame;
    const u64 instruction = field<u64>(frame, layout_.frame_instruction) & instruction_bits;
    digest = digest_with(digest, field<u64>(frame, layout_.frame_code) + digest_with(0, instruction));
  }
  seen_count = std::min(count, seen.size());
  return digest;
}

size_t Interpreter::read_frames(RawFrame* frames, size_t capacity) const {
  const void* frame = innermost_frame();
  size_t count = 0;
  for (; frame != nullptr && count < capacity; frame = field(frame, layout_.frame_previous)) {
    const char* code = field<const char*>(frame, layout_.frame_code);
    code -= reinterpret_cast<u64>(code) & kReferenceTags;
    // Where C calls Python there is a frame with no code.
    if (code == nullptr || field(code, layout_.object_type) != code_type_) continue;
    const i64 instruction =
        layout_.instruction_unit != 0
            ? field<i32>(frame, layout_.frame_instruction) * layout_.instruction_unit
            : field<const char*>(frame, layout_.frame_instruction) - (code + layout_.code_instructions);
    frames[count++] = {code, instruction};
  }
  return count;
}

std::optional<Location> Interpreter::locate(RawFrame frame) const {
  Location location;
  location.file = text_of(field(frame.code, layout_.code_file));
  if (location.file == "<shim>" || location.file == "__init__") return std::nullopt;
  location.function = text_of(field(frame.code, layout_.code_name));
  const auto instruction = static_cast<int>(frame.instruction);
  if (position_of_ != nullptr) {
    int column = -1;
    int last_line = 0;
    int last_column = 0;
    position_of_(frame.code, instruction, &location.line, &column, &last_line, &last_column);
    location.column = column + 1;
    if (last_line == location.line) location.end_column = last_column + 1;
  } else {
    location.line = line_of_(frame.code, instruction);
  }
  if (location.line <= 0) return std::nullopt;
  return location;
}

Interpreter::Deallocator& Interpreter::code_deallocator() const {
  return *reinterpret_cast<Deallocator*>(code_type_ + layout_.type_deallocator);
}

std::string Interpreter::text_of(const void* string) const {
  std::string text;
  const i64 length = length_of_(string);
  for (i64 i = 0; i < length; ++i) append_utf8(text, character_of_(string, i));
  return text;
}

}  // namespace cuwhy::python
