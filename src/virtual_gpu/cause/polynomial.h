// A traced integer as a sum of products of arguments, thread indices and loaded values. Multiplying out
// undoes what the compiler did to an index expression, and folds a loop's turns into one term.
#pragma once

#include <map>
#include <unordered_map>

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

// Coefficients by their sorted factors. The constant has no factors.
using Polynomial = std::map<std::vector<NodeId>, i64>;

class Polynomials {
 public:
  // Of the faulting address and the last branches' conditions, with all that they were computed from.
  explicit Polynomials(const DataflowGraph& graph);

  // A value that is no sum or product, such as a quotient, is its own only factor.
  Polynomial of(NodeId id) const;
  i64 value_of(NodeId id) const;
  // Wraps, as the kernel's arithmetic does.
  i64 value_of(const Polynomial::value_type& term) const;

 private:
  std::optional<Polynomial> expand(const Node& node) const;

  const DataflowGraph& graph_;
  std::unordered_map<NodeId, Polynomial> expanded_;
};

}  // namespace cuwhy::cause
