#include "cli/scan.h"

#include <fmt/core.h>

#include "core/session/folder.h"
#include "core/support/environment.h"

namespace cuwhy::cli {

Variables scan_variables(const RunRequest& request, const std::string& session_folder) {
  Variables variables = {
      {"WANDB_MODE", "disabled"},
      {"COMET_START_ONLINE", "0"},
      {"NEPTUNE_MODE", "debug"},
      {"CLEARML_OFFLINE_MODE", "1"},
      {"SWANLAB_MODE", "disabled"},
      {"MLFLOW_TRACKING_URI",
       fmt::format("sqlite:///{}/{}/mlflow.db", session_folder, session::kScratchFolder)},
      {"MLFLOW_DISABLE_TELEMETRY", "true"},
      {"HF_HUB_DISABLE_TELEMETRY", "1"},
      {"NO_ALBUMENTATIONS_UPDATE", "1"},
      {"YOLO_OFFLINE", "true"},
      {"DO_NOT_TRACK", "1"},
      // transformers would download kernels, which a scan skips anyway.
      {"USE_HUB_KERNELS", "NO"},
      // Compiled code would take minutes to build, and hide its operators from their rules.
      {"TORCHDYNAMO_DISABLE", "1"},
      {"TORCH_COMPILE_DISABLE", "1"},
  };
  if (!request.has_network)
    variables.insert({{"HF_HUB_OFFLINE", "1"}, {"HF_DATASETS_OFFLINE", "1"}, {"GLOO_SOCKET_IFNAME", "lo"}});
  return variables;
}

std::vector<std::string> likely_outputs(const RunRequest& request) {
  std::vector<std::string> paths = {"."};
  for (const char* variable : {"HOME", "TMPDIR", "HF_HOME", "XDG_CACHE_HOME"}) {
    if (const std::string path = environment_variable(variable); !path.empty()) paths.push_back(path);
  }
  for (const std::string& word : request.command) {
    // As in --output=runs/1
    if (word.find('/') != std::string::npos) paths.push_back(word.substr(word.find('=') + 1));
  }
  return paths;
}

std::string refusal_to_scan(std::string_view reason) {
  return fmt::format(
      "cannot scan, because your files could not be kept safe from the job: {}\n"
      "A scan needs Linux's user namespaces. In Docker, start the container with `--security-opt "
      "seccomp=unconfined "
      "--security-opt apparmor=unconfined`; on Ubuntu, see `kernel.apparmor_restrict_unprivileged_userns`.\n"
      "`cuwhy run` needs none, and lets the job write what it would.",
      reason);
}

}  // namespace cuwhy::cli
