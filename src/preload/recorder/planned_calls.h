// Tests a repeated call of an operator without entering Python, which costs far more and takes the
// GIL. The rules stay in Python: it plans each new kind of call, and only the plan is kept here.
// python/cuwhy/compat/dispatch_table.py puts `planned_kernel` in PyTorch's dispatcher.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "preload/recorder/rule_tests.h"

namespace cuwhy::recorder {

// As c10::IValue.
struct Argument {
  u64 payload;
  u32 tag;
};

// As the start of a std::vector of them. A call's arguments are its last.
struct ArgumentStack {
  Argument* begin;
  Argument* end;
};

// As c10::BoxedKernel.
struct BoxedKernel {
  using Function = void(void* functor, const void* op, u64 keys, ArgumentStack* stack);

  void* functor;
  Function* function;
};

// Of PyTorch's stable C interface. Each returns 0 if it succeeds.
struct TorchFunctions {
  int (*is_defined)(const void* tensor, bool* answer);
  int (*dimensions)(const void* tensor, i64* count);
  int (*sizes)(const void* tensor, const i64** sizes);
  int (*strides)(const void* tensor, const i64** strides);
  int (*dtype)(const void* tensor, i32* dtype);
  int (*device_type)(const void* tensor, i32* type);
  int (*device_index)(const void* tensor, i32* index);
  int (*data)(const void* tensor, u64* address);
  int (*current_stream)(i32 device, Handle* stream);
};

// What a plan depends on in each parameter.
enum class Dependence : char { Nothing = '-', Tensor = 'T', Integer = 'I', Boolean = 'B' };

struct PlannedTest {
  RuleTest test;
  std::string description;
  int device;
  u32 parameter;
};

// `dependences` is empty if Python must see each call. Returns false if there is no room for another.
bool intercept(const TorchFunctions& torch, BoxedKernel in_python, BoxedKernel own, std::string dependences);
BoxedKernel::Function planned_kernel;

// From the kernel in Python that has `functor`, for the call that it is serving. Without a plan, it goes on
// serving such calls.
void remember_plan(const void* functor, std::optional<std::vector<PlannedTest>> plan);

}  // namespace cuwhy::recorder
