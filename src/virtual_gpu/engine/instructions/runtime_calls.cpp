// The device runtime's functions. Requests run in the order of their calls, which satisfies any stream or
// event.
#include <algorithm>
#include <cstring>

#include "virtual_gpu/engine/device_runtime.h"
#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/heap.h"
#include "virtual_gpu/engine/instructions/families.h"

namespace cuwhy::engine {
namespace {

constexpr u64 kTailStream = 3;
constexpr u64 kAnyHandle = 16;

// One thread's call.
struct Call {
  u64 input(u32 number) const { return block.registers.value(op.input(number), lane); }
  Dim3 size(u32 first) const {
    return {static_cast<u32>(input(first)), static_cast<u32>(input(first + 1)),
            static_cast<u32>(input(first + 2))};
  }
  u64 thread() const { return block.index() * kMostLanes + lane; }

  Block& block;
  const Op& op;
  u32 lane;
  DeviceRuntime& runtime;
};

template <u64 (*Serve)(const Call&)>
void serve(Block& block, const Op& op) {
  DeviceRuntime* const runtime = block.config().device_runtime;
  if (runtime == nullptr) stop_at_unsupported(block, op, 0, "a launch from a kernel, in a replay");
  const std::lock_guard lock(runtime->mutex);
  block.active().for_each([&](u32 lane) {
    block.registers.write_lane(op.output(), lane, Serve({block, op, lane, *runtime}));
  });
}

// Inputs: the kernel, the grid, the block and the shared memory.
u64 parameter_buffer(const Call& call) {
  const Result<const Kernel*> kernel = call.runtime.module.kernel_at(call.input(0));
  if (!kernel)
    stop_at_unsupported(call.block, call.op, call.lane, "a launch from a kernel: " + kernel.error().message);
  const LaunchConfig& config = call.block.config();
  const u64 buffer =
      config.heap->allocate(*config.memory, config.device, std::max((*kernel)->parameter_bytes, 1U));
  if (buffer == 0)
    stop_at_unsupported(call.block, call.op, call.lane, "a launch from a kernel while the heap is full");
  call.runtime.by_buffer[buffer] = {*kernel, call.size(1), call.size(4), static_cast<u32>(call.input(7))};
  return buffer;
}

std::optional<u32> private_argument_of(const DeviceRuntime::Child& child, Block& parent) {
  for (u32 number = 0; number < child.kernel->parameters.size(); ++number) {
    const auto [offset, size] = child.kernel->parameters[number];
    u64 address = 0;
    if (size == sizeof address) std::memcpy(&address, &child.parameters[offset], size);
    if ((window_of(address) == kSharedWindow || window_of(address) == kLocalWindow) &&
        parent.memory.region_at(address, Space::Generic, AccessKind::Read).contains(address, 1))
      return number;
  }
  return std::nullopt;
}

// Inputs: the buffer and the stream.
u64 launch(const Call& call) {
  auto entry = call.runtime.by_buffer.extract(call.input(0));
  if (!entry)
    reject_operand(call.block, call.op, call.lane, "a parameter buffer that is none, or was launched before");
  DeviceRuntime::Child& child = entry.mapped();
  const LaunchConfig& config = call.block.config();
  const u8* const bytes = config.memory->extent_at(entry.key()).data;
  child.parameters.assign(bytes, bytes + child.kernel->parameter_bytes);
  config.heap->free(entry.key());
  child.private_argument = private_argument_of(child, call.block);
  const Program& program = call.block.program();
  child.launcher = {config.kernel, program.op_positions[program.number_of(call.op)],
                    coordinates(call.block.index(), config.grid), coordinates(call.lane, config.block)};
  const u32 error = child.error = call.runtime.error_for(child);
  if (error != 0) call.runtime.refused_by[call.thread()] = call.runtime.requests.size();
  call.runtime.requests.push_back({std::move(child), call.input(1) == kTailStream});
  return error;
}

// Inputs: the target, the source or the value, the size and the stream.
template <class Work>
u64 request(const Call& call) {
  call.runtime.requests.push_back(
      {Work{call.input(0), call.input(1), call.input(2)}, call.input(3) == kTailStream});
  return 0;
}

template <bool Clears>
u64 last_error(const Call& call) {
  const auto found = call.runtime.refused_by.find(call.thread());
  if (found == call.runtime.refused_by.end()) return 0;
  auto& child = std::get<DeviceRuntime::Child>(call.runtime.requests[found->second].work);
  child.error_was_read = true;
  if (Clears) call.runtime.refused_by.erase(found);
  return child.error;
}

}  // namespace

bool lower_runtime_call(Builder& builder, std::string_view name, const std::vector<u32>& arguments,
                        const std::vector<u32>& results) {
  constexpr std::string_view kPrefix = "__cudaCDP2";
  constexpr std::string_view kPerThread = "_ptsz";
  if (!name.starts_with(kPrefix) || results.empty()) return false;
  name.remove_prefix(kPrefix.size());
  if (name.ends_with(kPerThread)) name.remove_suffix(kPerThread.size());

  const auto argument = [&](size_t number, Type type = Type::U64, i64 offset = 0) {
    require(number < arguments.size());
    return emit_load(builder, {builder.local_array_address(arguments[number]), offset, Space::Param},
                     type)[0];
  };
  const Type type = name == "GetParameterBufferV2" ? Type::U64 : Type::U32;
  Slot result = builder.constant(0);
  const auto emit = [&](Handler handler, const Slots& inputs) {
    builder.emit(handler, {result = builder.temporary(type)}, inputs);
    builder.ir.program.calls_device_runtime = true;
  };
  if (name == "GetParameterBufferV2") {
    Slots inputs{argument(0)};
    for (i64 axis = 0; axis < 6; ++axis) inputs.push_back(argument(1 + axis / 3, Type::U32, axis % 3 * 4));
    inputs.push_back(argument(3, Type::U32));
    emit(serve<parameter_buffer>, inputs);
  } else if (name == "LaunchDeviceV2") {
    emit(serve<launch>, {argument(0), argument(1)});
  } else if (name == "MemcpyAsync") {
    emit(serve<request<DeviceRuntime::Copy>>, {argument(0), argument(1), argument(2), argument(4)});
  } else if (name == "MemsetAsync") {
    emit(serve<request<DeviceRuntime::Fill>>,
         {argument(0), argument(1, Type::U32), argument(2), argument(3)});
  } else if (name == "GetLastError" || name == "PeekAtLastError") {
    emit(name == "GetLastError" ? serve<last_error<true>> : serve<last_error<false>>, {});
  } else if (name == "StreamCreateWithFlags" || name == "EventCreateWithFlags") {
    emit_store(builder, {argument(0), 0, Space::Generic}, Type::U64,
               {builder.constant(kAnyHandle, Type::U64)});
  } else if (name != "StreamDestroy" && name != "StreamWaitEvent" && name != "EventDestroy" &&
             !name.starts_with("EventRecord")) {
    return false;
  }
  emit_store(builder, {builder.local_array_address(results[0]), 0, Space::Param}, type, {result});
  return true;
}

}  // namespace cuwhy::engine
