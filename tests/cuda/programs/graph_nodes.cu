// Graphs that are built by hand.
#include "cases.h"

__global__ void add(int* data, int amount) { *data += amount; }

struct Addition {
  int* data;
  int amount;
  void* arguments[2] = {&data, &amount};
  cudaKernelNodeParams node{reinterpret_cast<void*>(add), 1, 1, 0, arguments};
};

CASE(unordered_branches) {
  Addition addition{zeros(1), 1};
  cudaGraph_t graph;
  cudaGraphNode_t first, second;
  cudaGraphExec_t instance;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &addition.node));
  OK(cudaGraphAddKernelNode(&second, graph, &first, fixed ? 1 : 0, &addition.node));  // unordered_branches
  OK(cudaGraphInstantiate(&instance, graph));
  for (int i = 0; i < 2; ++i) OK(cudaGraphLaunch(instance, nullptr));
  REQUIRE(download(addition.data, 1)[0] == 4);
}

CASE(graph_that_allocates) {
  cudaMemAllocNodeParams memory{.poolProps = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice}},
                                .bytesize = sizeof(int)};
  cudaGraph_t making, freeing;
  cudaGraphNode_t allocation, node;
  cudaGraphExec_t make, release;
  OK(cudaGraphCreate(&making, 0));
  OK(cudaGraphCreate(&freeing, 0));
  OK(cudaGraphAddMemAllocNode(&allocation, making, nullptr, 0, &memory));
  const cudaMemsetParams seven{memory.dptr, 0, 7, 4, 1, 1};
  OK(cudaGraphAddMemsetNode(&node, making, &allocation, 1, &seven));
  OK(cudaGraphAddMemFreeNode(&node, freeing, nullptr, 0, memory.dptr));
  OK(cudaGraphInstantiate(&make, making));
  OK(cudaGraphInstantiate(&release, freeing));
  for (int round = 0; round < 3; ++round) {
    OK(cudaGraphLaunch(make, nullptr));
    REQUIRE(download(static_cast<int*>(memory.dptr), 1)[0] == 7);
    OK(round < 2 ? cudaFree(memory.dptr) : cudaGraphLaunch(release, nullptr));
  }
  if (!fixed) cudaFree(memory.dptr);  // graph_that_allocates
}

CASE(captured_allocation_is_freed_after_each_launch) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  int* data;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&data, sizeof(int), stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&instance, graph));
  for (int round = 0; round < 2; ++round) {
    OK(cudaGraphLaunch(instance, stream));
    OK(cudaFreeAsync(data, stream));
  }
}

// It allocates one number, and sets it.
cudaGraphExec_t allocating_graph(int** data, unsigned flags = 0, bool frees = false) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(data, sizeof(int), stream));
  OK(cudaMemsetAsync(*data, 0, sizeof(int), stream));
  if (frees) OK(cudaFreeAsync(*data, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiateWithFlags(&instance, graph, flags));
  return instance;
}

CASE(used_after_its_free_node) {
  int* data;
  const cudaGraphExec_t instance = allocating_graph(&data, 0, !fixed);
  for (int round = 0; round < 2; ++round) {
    OK(cudaGraphLaunch(instance, nullptr));
    add<<<1, 1>>>(data, 1);  // used_after_its_free_node
    if (fixed) OK(cudaFreeAsync(data, nullptr));
  }
}

CASE(used_before_the_launch) {
  int* data;
  const cudaGraphExec_t instance = allocating_graph(&data);
  if (fixed) OK(cudaGraphLaunch(instance, nullptr));
  add<<<1, 1>>>(data, 1);
}

CASE(launched_again_without_a_free) {
  int* data;
  const cudaGraphExec_t instance =
      allocating_graph(&data, fixed ? cudaGraphInstantiateFlagAutoFreeOnLaunch : 0);
  for (int round = 0; round < 2; ++round) OK(cudaGraphLaunch(instance, nullptr));
}

CASE(freed_by_two_launches) {
  int* data;
  const cudaGraphExec_t make = allocating_graph(&data);
  cudaGraph_t freeing;
  cudaGraphNode_t node;
  cudaGraphExec_t release;
  OK(cudaGraphCreate(&freeing, 0));
  OK(cudaGraphAddMemFreeNode(&node, freeing, nullptr, 0, data));
  OK(cudaGraphInstantiate(&release, freeing));
  for (int round = 0; round < 2; ++round) {
    if (round == 0 || fixed) OK(cudaGraphLaunch(make, nullptr));
    OK(cudaGraphLaunch(release, nullptr));
  }
}

CASE(frees_beside_captures) {
  int* data;
  const cudaGraphExec_t make = allocating_graph(&data);
  cudaStream_t working, capturing;
  cudaGraph_t freeing;
  cudaGraphExec_t release;
  OK(cudaStreamCreate(&working));
  OK(cudaStreamCreate(&capturing));
  OK(cudaGraphLaunch(make, working));
  OK(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeRelaxed));
  OK(cudaFreeAsync(data, working));
  OK(cudaFreeAsync(data, capturing));
  OK(cudaStreamEndCapture(capturing, &freeing));
  OK(cudaGraphInstantiate(&release, freeing));
  OK(cudaGraphLaunch(make, working));
  OK(cudaGraphLaunch(release, working));
}

__global__ void count_up(int* turns, int* marks, int limit, cudaGraphConditionalHandle goes_on) {
  marks[*turns] = 1;  // loop_node
  cudaGraphSetConditional(goes_on, ++*turns < limit);
}

__global__ void choose(cudaGraphConditionalHandle choice, const int* value) {
  cudaGraphSetConditional(choice, *value);
}

// In the middle of the stream's capture.
cudaGraph_t* add_conditional(cudaStream_t stream, cudaGraphConditionalHandle condition,
                             cudaGraphConditionalNodeType type, unsigned bodies) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  const cudaGraphNode_t* after;
  size_t count;
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &after, nullptr, &count));
  cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
  parameters.conditional = {condition, type, bodies};
  cudaGraphNode_t node;
  OK(cudaGraphAddNode(&node, graph, after, nullptr, count, &parameters));
  OK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
  return parameters.conditional.phGraph_out;
}

CASE(loop_node) {
  int *turns = zeros(1), *marks = zeros(3), *sum = zeros(1);
  cudaStream_t stream;
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  cudaGraphConditionalHandle goes_on, choice;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
  OK(cudaGraphConditionalHandleCreate(&goes_on, graph, 1, cudaGraphCondAssignDefault));
  OK(cudaGraphConditionalHandleCreate(&choice, graph));
  OK(cudaMemsetAsync(turns, 0, sizeof(int), stream));
  const cudaGraph_t loop = *add_conditional(stream, goes_on, cudaGraphCondTypeWhile, 1);
  choose<<<1, 1, 0, stream>>>(choice, turns);
  const cudaGraph_t* arms = add_conditional(stream, choice, cudaGraphCondTypeSwitch, 4);
  OK(cudaStreamEndCapture(stream, &graph));
  for (int body = 0; body <= 4; ++body) {
    OK(cudaStreamBeginCaptureToGraph(stream, body < 4 ? arms[body] : loop, nullptr, nullptr, 0,
                                     cudaStreamCaptureModeGlobal));
    if (body < 4) add<<<1, 1, 0, stream>>>(sum, 10 * body);
    if (body == 4) count_up<<<1, 1, 0, stream>>>(turns, marks, fixed ? 3 : 4, goes_on);
    OK(cudaStreamEndCapture(stream, nullptr));
  }
  cudaGraphExec_t instance;
  OK(cudaGraphInstantiate(&instance, graph));
  OK(cudaGraphDestroy(graph));
  for (int round = 0; round < 2; ++round) OK(cudaGraphLaunch(instance, stream));
  REQUIRE(download(sum, 1)[0] == 60);
}

CASE(edited_graph) {
  Addition addition{zeros(1), 1};
  int result = 0, *pinned;
  OK(cudaMallocHost(&pinned, sizeof(int)));
  std::pair<int*, int*> report{&result, pinned};
  const cudaHostNodeParams call{[](void* data) {
                                  *static_cast<decltype(report)*>(data)->first =
                                      *static_cast<decltype(report)*>(data)->second;
                                },
                                &report};
  const cudaMemsetParams hundred{addition.data, 0, 100, 4, 1, 1};
  cudaGraph_t graph, clone, parent;
  cudaGraphNode_t kernel, fill, copy, host, child;
  cudaGraphExec_t instance;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &addition.node));
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, pinned, addition.data, sizeof(int),
                              cudaMemcpyDefault));
  OK(cudaGraphAddHostNode(&host, graph, &copy, 1, &call));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &hundred));
  OK(cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1));
  const auto run = [&] {
    OK(cudaGraphLaunch(instance, nullptr));
    OK(cudaDeviceSynchronize());
    return result;
  };
  OK(cudaGraphInstantiate(&instance, graph));
  REQUIRE(run() == 101);
  addition.amount = 2;
  OK(cudaGraphExecKernelNodeSetParams(instance, kernel, &addition.node));
  REQUIRE(run() == 102);
  OK(cudaGraphClone(&clone, graph));
  cudaGraphExecUpdateResultInfo outcome;
  OK(cudaGraphExecUpdate(instance, clone, &outcome));
  REQUIRE(run() == 101);
  OK(cudaGraphDestroyNode(fill));
  REQUIRE(cudaGraphExecUpdate(instance, graph, &outcome) == cudaErrorGraphExecUpdateFailure &&
          cudaGetLastError() != cudaSuccess);
  OK(cudaGraphCreate(&parent, 0));
  OK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
  OK(cudaGraphInstantiate(&instance, parent));
  REQUIRE(run() == 102);
}
