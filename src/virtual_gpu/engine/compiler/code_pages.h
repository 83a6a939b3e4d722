// Pages that can be written or executed, never both.
#pragma once

#include <memory>

#include "core/support/integers.h"

namespace cuwhy::engine {

class CodePages {
 public:
  // Null if the system refuses, or all kernels together have too much code.
  static std::unique_ptr<CodePages> reserve(size_t size);
  ~CodePages();
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;

  u8* start() const { return start_; }
  // Gives back all past `used`, and makes the rest executable. False if the system forbids that.
  bool seal(size_t used);

 private:
  CodePages(u8* start, size_t size) : start_(start), size_(size) {}

  u8* start_;
  size_t size_;
};

}  // namespace cuwhy::engine
