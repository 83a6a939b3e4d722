// Runs PTX written in a test, on a device of its own.
#pragma once

#include <bit>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/finding/finding.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::test {

// Tells ThreadSanitizer. Some kernels race on purpose, and others are ordered by PTX's fences.
void allow_races(const memory::Extent& extent);

// Instructions that compute %D from %A, %B and %C. `widths` has a letter for D and each input:
// p for a predicate, h for 16 bits, r for 32 and d for 64.
struct Snippet {
  std::string widths;
  std::string code;
};

class Rig {
 public:
  // `body` may use %p0-9, %h0-9, %r0-63 and %d0-63, the pointers or numbers %a0 to %a3, and %t, the
  // thread's number in its block, with %t4 and %t8, which are 4 and 8 times that in 64 bits.
  explicit Rig(std::string body, std::string declarations = {}, int target = 90);

  template <class T>
  u64 upload(const std::vector<T>& values) {
    const auto extent = memory.allocate(memory::Kind::Device, 0, values.size() * sizeof(T), nullptr);
    std::memcpy(extent->data, values.data(), extent->size);
    allow_races(*extent);
    return extent->address;
  }

  template <class T>
  std::vector<T> download(u64 address) const {
    const memory::Extent extent = memory.extent_at(address);
    std::vector<T> values(extent.size / sizeof(T));
    std::memcpy(values.data(), extent.data, extent.size);
    return values;
  }

  engine::LaunchState run(u32 blocks, u32 threads, std::vector<u64> arguments);
  // Runs one block that is to finish, with %a0 pointing to a word for each thread; returns the words.
  std::vector<u32> words(u32 threads);
  // Of a launch that did not finish.
  Finding finding() const;
  Unchecked unchecked() const;

  std::string text;
  Snippet snippet;  // If the kernel was made from one.
  memory::AddressSpace memory;
  std::unique_ptr<engine::Module> module;
  engine::LaunchConfig config;
  std::unique_ptr<engine::Launch> launch;
  std::string printed;
};

using Operands = std::array<u64, 3>;

// One thread for each set of operands. The result is the interpreter's, after checking that compiled code
// agrees.
std::vector<u64> evaluate(const Snippet& snippet, const std::vector<Operands>& operands,
                          engine::VectorUnit unit);

// The result, after checking that every vector unit here and the path for uniform values agree on it.
u64 evaluate(const Snippet& snippet, u64 a, u64 b = 0, u64 c = 0);

std::vector<engine::VectorUnit> vector_units();

struct Edge {
  const char* widths;
  const char* code;
  Operands operands;
  u64 expected;
};

void expect_edges(std::initializer_list<Edge> edges);

inline u64 bits(float value) { return std::bit_cast<u32>(value); }
inline u64 bits(double value) { return std::bit_cast<u64>(value); }

}  // namespace cuwhy::test
