#include "preload/shims/missing.h"

#include "core/session/journal.h"
#include "virtual_gpu/device/dry_call.h"

namespace cuwhy::shims {
namespace {

template <Api api>
int not_supported() {
  return result_for(api, Status::NotSupported);
}

constexpr int kNvrtcInternalError = 11;
constexpr int kCuptiNotInitialized = 15;

template <int result>
int fail_with() {
  return result;
}

struct Advice {
  std::string_view part_of_name;
  const char* help;
};

constexpr auto kAdvice = std::to_array<Advice>({
    {"Ipc", "send the data between the processes through host memory"},
    {"Graph", "do without this call, or launch the graph's work directly"},
    {"Mipmap", "use a texture with one level"},
    {"TexRef", "use texture objects in the place of texture references"},
    {"cublas", "in PyTorch, let --ops auto run this operator on the host"},
});

const char* advice_on(std::string_view name) {
  for (const Advice& advice : kAdvice) {
    if (name.find(advice.part_of_name) != std::string_view::npos) return advice.help;
  }
  return "avoid this call while checking, or ask for it to be added";
}

}  // namespace

Function log_missing(Api api, const char* name) noexcept {
  // Real GPUs, too, leave many of NVML's questions unanswered, and none of them is work to check.
  if (api == Api::Nvml) return erased(not_supported<Api::Nvml>);
  if (api == Api::Nvrtc) return erased(fail_with<kNvrtcInternalError>);
  if (api == Api::Cupti) return erased(fail_with<kCuptiNotInitialized>);
  try {
    if (device::is_dry()) {
      device::stop_dry_call();
    } else {
      session::count(session::Counter::RuntimeCalls);
      session::log(Unchecked{.name = name,
                             .reason = "the virtual device does not have this call",
                             .help = advice_on(name),
                             .skipped_work = device::writes_memory(name)});
    }
  } catch (const std::exception& failure) {
    internal_failure(name, failure.what());
  }
  if (api == Api::Runtime) return erased(not_supported<Api::Runtime>);
  if (api == Api::Sparse) return erased(not_supported<Api::Sparse>);
  return erased(api == Api::Driver ? not_supported<Api::Driver> : not_supported<Api::Blas>);
}

}  // namespace cuwhy::shims
