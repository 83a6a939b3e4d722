// A profiler finds no GPU to measure, and goes on without one. CUPTI 13.2 cannot be left to find that out:
// without the driver's private tables it recurses until the stack ends.
#include "preload/shims/entry.h"

namespace cuwhy::shims {
namespace {

int result_text(int result, const char** text) {
  if (text != nullptr) *text = result == 0 ? "CUPTI_SUCCESS" : "CUPTI_ERROR_NOT_INITIALIZED";
  return 0;
}
CUWHY_EXPORT_PLAIN(Api::Cupti, cuptiGetResultString, result_text);
CUWHY_EXPORT_PLAIN(Api::Cupti, cuptiGetErrorMessage, result_text);

}  // namespace
}  // namespace cuwhy::shims
