#include "inspect/doctor/checks/wording.h"

#include "core/knowledge/compatibility.h"
#include "inspect/doctor/install/paths.h"

namespace cuwhy::doctor {

std::string driver_text(const Driver& driver) {
  const std::string version = driver.version.empty() ? "" : fmt::format(" ({})", driver.version);
  return fmt::format("the driver{} is for CUDA {}", version, driver.cuda);
}

std::string needed_driver_text(const std::string& cuda) {
  const std::string branch = knowledge::driver_of_cuda(cuda);
  return branch.empty() ? fmt::format("a driver for CUDA {} or later", cuda)
                        : fmt::format("driver {} or later", branch);
}

std::string update_driver_text() {
  return runs_under_wsl() ? "update the driver in Windows, not inside WSL" : "update the driver";
}

std::string rebuild_text(const Install& install, const Part& part) {
  const Torch& torch = install.python.torch;
  if (install.has_torch() && part.comes_with_torch())
    return "reinstall torch together with its CUDA libraries, best in a new environment";
  if (!install.has_torch() || !part.load->library().needs_torch())
    return "rebuild it on this machine, or install the libraries that it was built with";
  return fmt::format(
      "install a build of it for torch {}{}, or rebuild it here from a clean build folder, with `pip install "
      "--no-build-isolation --no-cache-dir`",
      torch.version, torch.cuda.empty() ? "" : " and CUDA " + torch.cuda);
}

std::string variable_behind(const Loaded& loaded) {
  if (loaded.route == Route::Preload) return "LD_PRELOAD";
  return loaded.route == Route::LibraryPath ? "LD_LIBRARY_PATH" : "";
}

std::string unset_text(const Loaded& loaded) {
  return fmt::format("take {} off {}", loaded.route == Route::Preload ? loaded.path : folder_of(loaded.path),
                     variable_behind(loaded));
}

}  // namespace cuwhy::doctor
