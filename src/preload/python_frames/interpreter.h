// Reads CPython's frames. A thread's own frames stand still while it is in a C call, so it needs no lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/finding/finding.h"

namespace cuwhy::python {

// Byte offsets in this interpreter's structures, which python/cuwhy/native/frames.py finds at start-up.
struct Layout {
  i64 thread_frame;  // In a thread's state.
  i64 cframe_frame;  // In the structure that `thread_frame` leads to; -1 if it leads straight to a frame.
  i64 frame_previous;
  i64 frame_code;
  i64 frame_instruction;
  i64 instruction_unit;  // Bytes per step if a frame counts its instructions; 0 if it points at one.
  i64 code_instructions;
  i64 code_file;
  i64 code_name;
  i64 object_type;
  i64 type_deallocator;
};

struct RawFrame {
  const void* code;
  i64 instruction;  // In bytes.

  bool operator==(const RawFrame&) const = default;
};

class Interpreter {
 public:
  using Deallocator = void (*)(void*);

  // Nothing if the process does not export Python's functions.
  static std::optional<Interpreter> find(const Layout& layout);

  // The calling thread's frames, innermost first; returns how many there are, at most `capacity`.
  size_t read_frames(RawFrame* frames, size_t capacity) const;
  // Stands for all of them, and looks at no code object. 0 if there are none.
  u64 digest_frames() const;
  // For a frame that is still running. Nothing for the interpreter's own trampolines.
  std::optional<Location> locate(RawFrame frame) const;
  // The slot of the function that destroys code objects.
  Deallocator& code_deallocator() const;

 private:
  const void* innermost_frame() const;
  std::string text_of(const void* string) const;

  const void* (*this_thread_)() = nullptr;
  Layout layout_{};
  char* code_type_ = nullptr;
  int (*line_of_)(const void*, int) = nullptr;
  int (*position_of_)(const void*, int, int*, int*, int*, int*) = nullptr;  // From Python 3.11.
  i64 (*length_of_)(const void*) = nullptr;
  u32 (*character_of_)(const void*, i64) = nullptr;
};

}  // namespace cuwhy::python
