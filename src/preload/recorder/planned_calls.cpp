#include "preload/recorder/planned_calls.h"

#include <unwind.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "preload/recorder/driver.h"
#include "preload/recorder/objects.h"

namespace cuwhy::recorder {

extern "C" void call_boxed(void* functor, const void* op, u64 keys, ArgumentStack* stack,
                           BoxedKernel::Function* kernel);

namespace {

constexpr u32 kTensorTag = 1;
constexpr size_t kMostPlans = 1024;  // For each operator.
constexpr size_t kMostTests = 4;     // For each call.

using Plan = std::vector<PlannedTest>;

struct Operator {
  TorchFunctions torch;
  BoxedKernel in_python;
  BoxedKernel own;
  std::string dependences;
  std::mutex mutex;
  std::unordered_map<u64, std::shared_ptr<const Plan>> plans;
};

// Open addressing, by the functor in Python. Entries never leave.
constinit std::array<std::atomic<Operator*>, 1024> operators{};

size_t home_of(const void* functor) { return (digest_with(0, address_of(functor)) >> 32) % operators.size(); }

Operator& operator_of(const void* functor) {
  size_t at = home_of(functor);
  while (operators[at].load()->in_python.functor != functor) at = (at + 1) % operators.size();
  return *operators[at];
}

// It has no destructor, since none would run for an exception.
struct Call {
  Operator* op;
  Call* outer;
  std::optional<u64> unplanned;  // The digest of its metadata, while Python's plan is awaited.
  bool is_tested = false;
  Handle stream = 0;
  std::array<u64, kMostTests> tickets{};
};

constinit thread_local Call* innermost = nullptr;

// A tensor's handle is the address of the pointer to it, and so that of its argument.
bool add_tensor(const TorchFunctions& torch, const Argument& tensor, u64& digest) {
  // PyTorch would print an error for each question about an undefined one.
  if (bool is_defined = false; torch.is_defined(&tensor, &is_defined) != 0 || !is_defined) return false;
  i64 dimensions = 0;
  const i64* sizes = nullptr;
  const i64* strides = nullptr;
  std::array<i32, 3> kinds{};
  if (torch.dimensions(&tensor, &dimensions) != 0 || torch.sizes(&tensor, &sizes) != 0 ||
      torch.strides(&tensor, &strides) != 0 || torch.dtype(&tensor, kinds.data()) != 0 ||
      torch.device_type(&tensor, &kinds[1]) != 0 || torch.device_index(&tensor, &kinds[2]) != 0)
    return false;
  digest = digest_with(digest, dimensions);
  for (const i32 kind : kinds) digest = digest_with(digest, kind);
  for (i64 at = 0; at < dimensions; ++at) digest = digest_with(digest_with(digest, sizes[at]), strides[at]);
  return true;
}

std::optional<u64> digest_of(const Operator& op, std::span<const Argument> arguments) {
  u64 digest = 1;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const Argument& argument = arguments[at];
    const auto dependence = static_cast<Dependence>(op.dependences[at]);
    if (dependence == Dependence::Nothing) continue;
    digest = digest_with(digest, argument.tag);
    if (argument.tag == 0) continue;  // None.
    if (dependence == Dependence::Tensor) {
      if (argument.tag != kTensorTag || !add_tensor(op.torch, argument, digest)) return std::nullopt;
    } else {
      digest =
          digest_with(digest, dependence == Dependence::Boolean ? argument.payload & 1 : argument.payload);
    }
  }
  return digest;
}

// Returns whether that was all that Python would have done.
[[gnu::noinline]] bool start_tests(Call& call, const ArgumentStack& stack) noexcept try {
  Operator& op = *call.op;
  Recording* recording = Recording::get();
  if (op.dependences.empty() || recording == nullptr || recording->is_frozen()) return false;
  const std::span<const Argument> arguments(stack.end - op.dependences.size(), stack.end);
  const std::optional<u64> digest = digest_of(op, arguments);
  if (!digest) return false;
  std::shared_ptr<const Plan> plan;
  {
    const std::scoped_lock lock(op.mutex);
    if (const auto found = op.plans.find(*digest); found != op.plans.end()) plan = found->second;
  }
  if (!plan) {
    call.unplanned = digest;
    return false;
  }
  const int device = current_device();
  if (std::ranges::any_of(*plan, [=](const PlannedTest& each) { return each.device != device; }))
    return false;
  if (!plan->empty() && op.torch.current_stream(device, &call.stream) != 0) return false;
  call.stream = explicit_stream(call.stream, false);
  for (size_t at = 0; at < plan->size(); ++at) {
    const PlannedTest& planned = (*plan)[at];
    RuleTest test = planned.test;
    if (op.torch.data(&arguments[planned.parameter], &test.values) == 0 && test.values != 0)
      call.tickets.at(at) = start_rule_test(*recording, test, device, call.stream, planned.description);
  }
  call.is_tested = !plan->empty();
  return true;
} catch (const std::exception&) {
  return false;
}

void withdraw_tests(const Call& call) noexcept try {
  Recording* recording = Recording::get();
  if (recording == nullptr || recording->is_frozen()) return;
  for (const u64 ticket : call.tickets) {
    if (ticket != 0) withdraw_rule_test(*recording, ticket);
  }
} catch (const std::exception&) {
  return;
}

}  // namespace

// The unwinder calls this twice as it passes `call_boxed`: to ask for a handler, and then to clean up.
extern "C" [[gnu::used]] _Unwind_Reason_Code leave_by_exception(int, _Unwind_Action actions, u64,
                                                                _Unwind_Exception*, _Unwind_Context*) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) {
    const Call& call = *std::exchange(innermost, innermost->outer);
    if (call.stream != 0) withdraw_tests(call);
  }
  return _URC_CONTINUE_UNWIND;
}

bool intercept(const TorchFunctions& torch, BoxedKernel in_python, BoxedKernel own, std::string dependences) {
  auto* op = new Operator{torch, in_python, own, std::move(dependences)};
  for (size_t step = 0; step < operators.size(); ++step) {
    Operator* none = nullptr;
    if (operators[(home_of(in_python.functor) + step) % operators.size()].compare_exchange_strong(none, op))
      return true;
  }
  delete op;
  return false;
}

void planned_kernel(void* functor, const void* op, u64 keys, ArgumentStack* stack) {
  Call call{&operator_of(functor), innermost};
  // The operators that a tested one calls would only repeat its test.
  call.is_tested = call.outer != nullptr && call.outer->is_tested;
  const BoxedKernel& kernel = call.is_tested || start_tests(call, *stack) ? call.op->own : call.op->in_python;
  innermost = &call;
  call_boxed(kernel.functor, op, keys, stack, kernel.function);
  innermost = call.outer;
}

void remember_plan(const void* functor, std::optional<Plan> plan) {
  if (innermost == nullptr || innermost->op->in_python.functor != functor) return;
  const std::optional<u64> digest = std::exchange(innermost->unplanned, std::nullopt);
  if (!digest || !plan || plan->size() > kMostTests) return;
  Operator& op = *innermost->op;
  const std::scoped_lock lock(op.mutex);
  if (op.plans.size() >= kMostPlans) op.plans.clear();
  op.plans[*digest] = std::make_shared<const Plan>(std::move(*plan));
}

}  // namespace cuwhy::recorder
