// The faulting address as an index into its buffer, in the kernel's own terms.
#pragma once

#include <functional>
#include <string>

#include "virtual_gpu/cause/polynomial.h"

namespace cuwhy::cause {

struct IndexExpression {
  Polynomial terms;  // In elements, from the pointer that the kernel was given.
  i64 index = 0;
  i64 element_size = 1;  // 1 also if the kernel counts in bytes.
  i64 bytes = 0;         // From that pointer to the buffer's end.

  i64 length() const { return bytes / element_size; }
};

// `buffer` is the allocation or array that the access is meant for.
IndexExpression index_expression(const DataflowGraph& graph, const Polynomials& polynomials,
                                 const engine::Fault& fault, const engine::Region& buffer);

// "argument_2", or "argument_2@8" for the field at byte 8 of a structure.
std::string argument_name(const engine::Kernel& kernel, u64 offset);

using LoadNamer = std::function<std::string(const Node&)>;

// "element `argument_2[1] * argument_4 + threadIdx.x` = 50 * 100 + 0 = 5000, of a buffer of 800 (3200
// bytes)".
std::string spell(const IndexExpression& expression, const DataflowGraph& graph,
                  const Polynomials& polynomials, const engine::Kernel& kernel,
                  const LoadNamer& name_of_load);

}  // namespace cuwhy::cause
