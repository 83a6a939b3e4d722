#include <algorithm>
#include <array>

#include "core/knowledge/compatibility.h"
#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/checks/wording.h"

namespace cuwhy::doctor {
namespace {

using knowledge::compare_versions;

constexpr int kNoDevice = 100;
constexpr int kStubLibrary = 34;

struct StartFailure {
  int status;
  const char* error;
  const char* because;
  const char* help;
};

// The meanings are those of CUresult in cuda.h.
constexpr std::array kStartFailures = {
    StartFailure{kStubLibrary, "cudaErrorStubLibrary",
                 "it is the toolkit's stub, which serves only for linking",
                 "take its folder off LD_LIBRARY_PATH, or delete the link libcuda.so.1 to it"},
    StartFailure{802, "cudaErrorSystemNotReady", "a service that the GPUs need is not running",
                 "on a machine with NVSwitch, start the nvidia-fabricmanager of the driver's own version"},
    StartFailure{803, "cudaErrorSystemDriverMismatch", "it is of another version than the kernel module",
                 "reboot if the driver was updated; otherwise take other copies of libcuda, such as a compat "
                 "folder's, off the library path"},
    StartFailure{
        804, "cudaErrorCompatNotSupportedOnDevice",
        "it is newer than the kernel module, which only data centre GPUs allow",
        "reboot if the driver was updated; otherwise remove the cuda-compat package, or update the driver"},
};

Diagnosis failure_to_start(const Driver& driver) {
  Diagnosis diagnosis{.message = fmt::format("the driver {} does not start: cuInit gives error {}",
                                             driver.path, driver.status),
                      .library = driver.path};
  const auto known = std::ranges::find(kStartFailures, driver.status, &StartFailure::status);
  if (known != kStartFailures.end()) {
    diagnosis.cause = CauseId::VersionMismatch;
    diagnosis.because = known->because;
    diagnosis.error = known->error;
    diagnosis.help = {known->help};
  } else {
    diagnosis.help = {"see whether `nvidia-smi` works, and what `cuwhy triage` makes of `dmesg`"};
  }
  return diagnosis;
}

bool is_linux_driver_under_wsl(const Driver& driver) { return runs_under_wsl() && !driver.version.empty(); }

void check_start(const Driver& driver, Findings& findings) {
  if (!driver.silence.empty()) {
    findings.add({.message = "the driver does not start: " + driver.silence,
                  .cause = CauseId::Hardware,
                  .confidence = Confidence::Possible,
                  .because = "a GPU or the kernel module is stuck",
                  .help = {"see what `cuwhy triage` makes of `dmesg`, and reboot"}});
  } else if (driver.status != 0 && is_linux_driver_under_wsl(driver)) {
    findings.add(
        {.message = fmt::format("the driver {} finds no GPU under WSL", driver.path),
         .library = driver.path,
         .cause = CauseId::VersionMismatch,
         .confidence = Confidence::Likely,
         .because = "it is a driver for Linux, and WSL needs the one that Windows puts in /usr/lib/wsl/lib",
         .help = {"remove the Linux driver's packages, and install the driver in Windows only"}});
  } else if (driver.status == kNoDevice) {
    Diagnosis diagnosis{
        .severity = Severity::Warning, .message = "the driver finds no GPU", .error = "cudaErrorNoDevice"};
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
      diagnosis.notes = {fmt::format("CUDA_VISIBLE_DEVICES is `{}`", visible)};
    diagnosis.help = {"in a container or a batch job, ask for a GPU when you start it"};
    findings.add(std::move(diagnosis));
  } else if (driver.status != 0) {
    findings.add(failure_to_start(driver));
  }
}

// Without code of its own to tell, only the runtime's major version is known.
std::string runtime_of(const Part& part) {
  if (!part.toolkit.empty()) return part.toolkit;
  for (const std::string_view name : part.library().dynamic.needed) {
    if (family_of(name) == "libcudart" && abi_number_of(name) > 0)
      return fmt::format("{}.0", abi_number_of(name));
  }
  return "";
}

void check_runtime(const std::string& label, const std::string& path, const std::string& runtime,
                   const Driver& driver, Findings& findings) {
  if (runtime.empty() || std::is_lteq(compare_versions(runtime, driver.cuda))) return;
  const std::string oldest = knowledge::oldest_driver_cuda_for(runtime);
  Diagnosis diagnosis{
      .message = fmt::format("{} was built with CUDA {}, and {}", label, runtime, driver_text(driver)),
      .library = path};
  if (std::is_gteq(compare_versions(driver.cuda, oldest))) {
    diagnosis.severity = Severity::Note;
    diagnosis.message += "; that is harmless for machine code, within one major version";
    diagnosis.notes = {"only its PTX, and calls that are newer than the driver, would be refused"};
  } else {
    diagnosis.cause = CauseId::DriverTooOld;
    diagnosis.because = fmt::format("CUDA {} needs {}", runtime, needed_driver_text(oldest));
    diagnosis.error = "cudaErrorInsufficientDriver";
    diagnosis.help = {
        fmt::format("{}, or install a build for CUDA {} or earlier", update_driver_text(), driver.cuda)};
  }
  findings.add_folded("runtime " + oldest, label, std::move(diagnosis));
}

}  // namespace

void check_driver(const Install& install, const Driver& driver, Findings& findings) {
  check_start(driver, findings);
  if (driver.cuda.empty() || driver.status == kStubLibrary) return;
  const Torch& torch = install.python.torch;
  check_runtime("torch " + torch.version, torch.folder, torch.cuda, driver, findings);
  for (const Part& part : install.parts) {
    const bool comes_with_torch = install.has_torch() && part.comes_with_torch();
    if (!part.is_nvidias() && !comes_with_torch)
      check_runtime(part.label, part.library().path, runtime_of(part), driver, findings);
  }
}

}  // namespace cuwhy::doctor
