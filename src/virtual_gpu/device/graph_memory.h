// Memory that a graph's replays use keeps its address until the graph is gone, even if the program frees it.
// Where nodes allocate and free it, each launch gives it to the program anew.
#pragma once

#include "virtual_gpu/device/graph.h"
#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

void hold_for(Graph& graph, const memory::Extent& extent);
void hold_if_capturing(const memory::Extent& extent);
bool is_held(u64 allocation);
// The program has freed it, and it stays only for its graphs.
Status free_held(u64 allocation);
// Whether a free that is being captured must leave it as it is, for the node to free.
bool is_left_to_nodes(u64 allocation);
u64 bytes_freed_but_held(int device);

// The work of the nodes.
Status submit_graph_allocation(Stream& stream, Graph& graph, u64 allocation);
Status submit_graph_free(Stream& stream, u64 allocation);
Status add_allocation_work(Handle stream, Handle graph, u64 allocation);
Status add_free_work(Handle stream, Handle graph, u64 allocation);
// For cudaGraphInstantiateFlagAutoFreeOnLaunch.
Status submit_automatic_frees(Stream& stream, const Graph& graph);

// The access itself has passed, since the address is still there.
void check_graph_memory(const Work& work, const Touch& touch);

}  // namespace cuwhy::device
