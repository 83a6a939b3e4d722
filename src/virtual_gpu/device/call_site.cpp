#include "virtual_gpu/device/call_site.h"

#include "preload/python_frames/context.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/native_stack.h"

namespace cuwhy::device {

SharedStack current_stack() {
  const CallSite* submitted = this_thread().work_site;
  if (submitted != nullptr && submitted->stack) return submitted->stack;
  SharedStack stack = python::current_stack();
  return stack ? stack : native_stack();
}

}  // namespace cuwhy::device
