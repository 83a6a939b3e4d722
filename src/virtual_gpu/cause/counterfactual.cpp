#include "virtual_gpu/cause/counterfactual.h"

#include <algorithm>

#include "virtual_gpu/engine/execution/access.h"

namespace cuwhy::cause {
namespace {

using engine::Block;

// Judges the very turn of the access, or of the assertion's last branch, that failed. Other threads and
// later turns may fail for reasons of their own.
class Judge : public engine::Listener {
 public:
  Judge(const DataflowGraph& graph, const engine::Fault& fault, u64 base)
      : graph_(graph), fault_(fault), base_(base) {
    if (fault.size != 0 || graph.decisions.empty()) return;
    branch_ = &graph.program->blocks[graph.decisions.back().block];
    branch_turns_ = std::count_if(
        graph.decisions.begin(), graph.decisions.end(),
        [&](const Decision& decision) { return decision.block == graph.decisions.back().block; });
  }

  void before(Block& block, const engine::Op& op) override {
    if (!block.active().mask.has(fault_.thread) || graph_.program->number_of(op) != fault_.op) return;
    if (fault_.size == 0) conclude(false);
    if (turns_++ < graph_.turn) return;
    const u64 address = address_of(block, pattern_of(op, fault_.access), fault_.thread);
    conclude(address % op.size == 0 &&
             block.memory.region_at(base_, op.space, fault_.access).contains(address, op.size));
  }

  void before_branch(Block& block, const engine::BasicBlock& from) override {
    if (&from == branch_ && block.active().mask.has(fault_.thread) && ++turns_ > branch_turns_)
      conclude(true);
  }

  bool met_assertion() const { return branch_ != nullptr && turns_ == branch_turns_; }

  std::optional<Outcome> outcome;

 private:
  [[noreturn]] void conclude(bool passes) {
    outcome = passes ? Outcome::Passes : Outcome::Faults;
    throw Stop{};
  }

  const DataflowGraph& graph_;
  const engine::Fault& fault_;
  u64 base_;
  const engine::BasicBlock* branch_ = nullptr;
  u64 branch_turns_ = 0;
  u64 turns_ = 0;
};

}  // namespace

bool only_delays(Rerun& rerun, const engine::Fault& fault, const Patch& patch) {
  Bystander bystander;
  if (rerun.run(bystander, patch) != Rerun::End::Faulted) return false;
  const engine::Fault later = rerun.fault();
  if (later.kind != engine::Fault::Kind::BadAddress || later.thread != fault.thread) return false;
  const auto graph = trace_to_fault(rerun, later, patch);
  if (!graph) return false;
  const std::vector<NodeId> slice = graph->slice({graph->address});
  return std::any_of(slice.begin(), slice.end(), [&](NodeId id) {
    return graph->nodes[id].kind == Node::Kind::Loaded && graph->nodes[id].address == patch.address;
  });
}

Outcome try_value(Rerun& rerun, const DataflowGraph& graph, const engine::Fault& fault, u64 base,
                  const Patch& patch) {
  Judge judge(graph, fault, base);
  const Rerun::End end = rerun.run(judge, patch);
  if (judge.outcome) return *judge.outcome;
  if (end == Rerun::End::GaveUp) return Outcome::Faults;
  if (judge.met_assertion()) return Outcome::Passes;
  return end == Rerun::End::Faulted && rerun.fault().thread == fault.thread ? Outcome::Faults
                                                                            : Outcome::Avoided;
}

}  // namespace cuwhy::cause
