#include "virtual_gpu/device/graph_memory.h"

#include <unordered_map>
#include <utility>

#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/allocators.h"
#include "virtual_gpu/device/capture.h"
#include "virtual_gpu/device/leaks.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/hazards.h"
#include "virtual_gpu/device/work/work.h"
#include "virtual_gpu/device/work/written.h"

namespace cuwhy::device {
namespace {

struct Hold {
  // By the work that has been executed, not just captured.
  enum class Life : u8 { WithoutNode, NotYetAllocated, Allocated, Freed };

  ~Hold();

  memory::Extent extent;
  SharedStack freed_at;  // Null while the program has it.
  Life life = Life::WithoutNode;
};

auto& holds = *new std::unordered_map<u64, std::weak_ptr<Hold>>;
std::array<u64, memory::kMostDevices> freed_but_held{};

Hold::~Hold() {
  holds.erase(extent.address);
  if (!freed_at) return;
  if (extent.kind == memory::Kind::Device) freed_but_held.at(extent.device) -= extent.size;
  machine().memory.free(extent.address, freed_at);
}

std::shared_ptr<Hold> hold_of(u64 allocation) {
  const auto found = holds.find(allocation);
  return found != holds.end() ? found->second.lock() : nullptr;
}

Finding about(const Hold& hold, Code code, std::string message, std::string help) {
  Finding finding{.code = code, .message = std::move(message), .help = {std::move(help)}};
  describe_allocation(finding, hold.extent.address);
  if (hold.life == Hold::Life::Freed) finding.related.push_back({.role = "free", .stack = *hold.freed_at});
  return finding;
}

void allocate_anew(Hold& hold) {
  if (std::exchange(hold.life, Hold::Life::Allocated) == Hold::Life::Allocated) {
    report(about(hold, Code::BadArgument,
                 "a graph was launched again before the memory that it allocates was freed",
                 "free it after each launch, or instantiate the graph with "
                 "`cudaGraphInstantiateFlagAutoFreeOnLaunch`"));
  }
  const u64 address = hold.extent.address;
  if (const auto allocation = written_memory() != nullptr ? machine().memory.nearest(address) : std::nullopt)
    written_memory()->allocated(hold.extent, allocation->allocated_at);
  note_allocation_in(Executing::current()->stream, address);
  if (!std::exchange(hold.freed_at, nullptr)) return;
  freed_but_held.at(hold.extent.device) -= hold.extent.size;
  expect_free(hold.extent, current_stack());
}

Status free_by_node(Hold& hold) {
  if (hold.life == Hold::Life::NotYetAllocated || hold.life == Hold::Life::Freed) {
    report(about(hold, Code::InvalidFree, "a graph's node freed memory that was not allocated at that time",
                 "launch the graph that allocates it once before each free"));
    return Status::Success;
  }
  return hold.freed_at ? Status::Success : release_device_memory(hold.extent.address);
}

}  // namespace

void hold_for(Graph& graph, const memory::Extent& extent) {
  std::shared_ptr<Hold> hold = hold_of(extent.address);
  if (!hold) {
    holds[extent.address] = hold = std::make_shared<Hold>();
    hold->extent = extent;
  }
  graph.resources.push_back(hold);
}

void hold_if_capturing(const memory::Extent& extent) {
  Capture* capture = active_capture();
  // PyTorch's own allocator gives a graph a pool on the capturing GPU alone.
  if (capture != nullptr && (extent.device == capture->streams.front()->device || !is_from_torch_allocator()))
    hold_for(*capture->graph, extent);
}

bool is_held(u64 allocation) { return holds.contains(allocation); }

Status free_held(u64 allocation) {
  const std::shared_ptr<Hold> hold = hold_of(allocation);
  if (hold->freed_at) {
    report({.code = Code::InvalidFree,
            .message = fmt::format("{} was given memory that was freed already", this_thread().call),
            .related = {{.role = "free", .stack = *hold->freed_at}}});
    return Status::InvalidValue;
  }
  hold->freed_at = current_stack();
  if (hold->life == Hold::Life::Allocated) hold->life = Hold::Life::Freed;
  if (hold->extent.kind == memory::Kind::Device) freed_but_held.at(hold->extent.device) += hold->extent.size;
  return Status::Success;
}

bool is_left_to_nodes(u64 allocation) {
  const auto hold = hold_of(allocation);
  return hold && hold->life != Hold::Life::WithoutNode &&
         (hold->life != Hold::Life::NotYetAllocated || hold->freed_at);
}

u64 bytes_freed_but_held(int device) { return freed_but_held.at(device); }

Status submit_graph_allocation(Stream& stream, Graph& graph, u64 allocation) {
  if (const auto hold = hold_of(allocation)) hold->life = Hold::Life::NotYetAllocated;
  graph.allocations.push_back(allocation);
  return submit(stream, [allocation] {
    if (const auto hold = hold_of(allocation)) allocate_anew(*hold);
    return Status::Success;
  });
}

Status submit_graph_free(Stream& stream, u64 allocation) {
  return submit(stream, [allocation] {
    check_free_in(Executing::current()->stream, allocation);
    const auto hold = hold_of(allocation);
    return hold ? free_by_node(*hold) : Status::Success;
  });
}

Status add_allocation_work(Handle stream, Handle graph, u64 allocation) {
  return submit_graph_allocation(*find_stream(stream), *graphs().find(graph), allocation);
}

Status add_free_work(Handle stream, Handle graph, u64 allocation) {
  const auto hold = hold_of(allocation);
  if (!hold) return refuse_argument("was given memory that no graph has allocated");
  hold_for(*graphs().find(graph), hold->extent);
  return submit_graph_free(*find_stream(stream), allocation);
}

Status submit_automatic_frees(Stream& stream, const Graph& graph) {
  for (const u64 allocation : graph.allocations) {
    CUWHY_TRY(submit(stream, [allocation] {
      const auto hold = hold_of(allocation);
      return hold && hold->life == Hold::Life::Allocated ? free_by_node(*hold) : Status::Success;
    }));
  }
  return Status::Success;
}

void check_graph_memory(const Work& work, const Touch& touch) {
  const auto hold = holds.empty() ? nullptr : hold_of(touch.extent.address);
  if (!hold || hold->life == Hold::Life::WithoutNode || hold->life == Hold::Life::Allocated) return;
  const bool is_freed = hold->life == Hold::Life::Freed;
  Finding finding = about(
      *hold, Code::UseAfterFree,
      fmt::format("{} used memory of a graph {}", work.title(),
                  is_freed ? "after it was freed" : "before a launch had allocated it"),
      is_freed ? "free it only after its last use" : "use it only after the node that allocates it has run");
  finding.causes = {{.id = CauseId::StreamLifetime,
                     .confidence = Confidence::Proved,
                     .message = "its address stays the same, but its pages are the program's only from its "
                                "allocation to its free"}};
  report(std::move(finding));
}

}  // namespace cuwhy::device
