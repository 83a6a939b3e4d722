#include "virtual_gpu/device/conditional.h"

#include <cstring>

#include "core/session/journal.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/scheduler.h"

namespace cuwhy::device {
namespace {

constexpr u32 kMostBodies = 1 << 16;
constexpr u64 kMostTurns = 1 << 24;

u8* value_of(u64 condition) { return allocation_at(condition).bytes_at(condition, sizeof(u32)); }

Status read_condition(u32* out, u64 condition, Stream& stream) {
  CUWHY_TRY(finish_queue(stream));
  const u8* const value = value_of(condition);
  if (value == nullptr) return refuse_argument("was given a graph whose condition was destroyed");
  std::memcpy(out, value, sizeof *out);
  return Status::Success;
}

}  // namespace

Status create_condition(u64* out, Handle graph, u32 default_value, u32 flags) {
  constexpr u32 kAssignDefault = 1;
  CUWHY_TRY(allocate_for_graph(out, this_thread().device, sizeof(u32), graph));
  std::memcpy(value_of(*out), &default_value, sizeof default_value);
  if (flags == kAssignDefault) graphs().find(graph)->condition_defaults.emplace_back(*out, default_value);
  return Status::Success;
}

Status add_conditional(Handle* out, Handle graph, std::span<const Handle> dependencies, u64 condition,
                       Conditional::Kind kind, u32 body_count, const Handle** bodies) {
  using Kind = Conditional::Kind;
  const u32 most = kind == Kind::If ? 2 : kind == Kind::While ? 1 : kind == Kind::Switch ? kMostBodies : 0;
  if (body_count - 1 >= most)
    return refuse_argument(
        fmt::format("cannot make a conditional node of this type with {} bodies", body_count));
  if (value_of(condition) == nullptr) return refuse_argument("was given a condition that was never created");
  CUWHY_TRY(
      add_node(out, graph, dependencies, NodeType::Conditional, [](Handle) { return Status::Success; }));
  const auto made = std::make_shared<Conditional>(Conditional{condition, kind});
  for (u32 body = 0; body < body_count; ++body)
    made->body_handles.push_back(graphs().add(made->bodies.emplace_back(std::make_shared<Graph>())));
  graphs().find(graph)->find(*out)->conditional = made;
  *bodies = made->body_handles.data();
  return Status::Success;
}

Status reset_conditions(const Graph& graph, Stream& stream) {
  for (const std::pair<u64, u32>& each : graph.condition_defaults) {
    CUWHY_TRY(submit(stream, [each] {
      if (u8* value = value_of(each.first)) std::memcpy(value, &each.second, sizeof each.second);
      return Status::Success;
    }));
  }
  for (const Node& node : graph.nodes) {
    if (!node.conditional) continue;
    for (const auto& body : node.conditional->bodies) CUWHY_TRY(reset_conditions(*body, stream));
  }
  return Status::Success;
}

Status submit_conditional(const Conditional& node, Stream& stream,
                          const std::function<Status(const Graph&)>& submit_body) {
  if (stream.capture)
    return refuse_argument("cannot put a graph with conditional nodes inside another", Status::NotSupported);
  for (u64 turn = 0; turn < kMostTurns; ++turn) {
    u32 value = 0;
    CUWHY_TRY(read_condition(&value, node.condition, stream));
    const u32 body = node.kind == Conditional::Kind::Switch ? value : value != 0 ? 0 : 1;
    if (body >= node.bodies.size() || failed(machine().gpus.at(stream.device).fault)) return Status::Success;
    CUWHY_TRY(submit_body(*node.bodies[body]));
    if (node.kind != Conditional::Kind::While) return Status::Success;
  }
  session::log(Unchecked{.name = "a graph's `while` node",
                         .reason = fmt::format("its condition still held after {} turns", kMostTurns),
                         .help = "check that its body calls `cudaGraphSetConditional` with 0 in the end",
                         .skipped_work = true});
  return Status::LaunchTimeout;
}

}  // namespace cuwhy::device
