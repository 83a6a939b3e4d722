#include "core/session/options.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "core/session/folder.h"

namespace cuwhy::session {
namespace {

Options read_options() {
  Options result;
  if (folder().empty()) return result;
  // A process that outlives its session finds no file, and has nobody left to report to.
  std::FILE* file = std::fopen(fmt::format("{}/{}", folder(), kOptionsFile).c_str(), "re");
  if (file == nullptr) return result;
  const Json json = Json::parse(file, nullptr, false);
  std::fclose(file);
  if (!json.is_object()) return result;
  const auto* ops = std::ranges::find(kOpsNames, json.value("ops", "auto"));
  if (ops != kOpsNames.end()) result.ops = static_cast<Ops>(ops - kOpsNames.begin());
  for (const std::string& name : json.value("checks", std::vector<std::string>{})) {
    const auto* check = std::ranges::find(kCheckNames, name);
    if (check != kCheckNames.end()) result.checks.add(static_cast<Check>(check - kCheckNames.begin()));
  }
  const auto* scan = std::ranges::find(kScanNames, json.value("scan", ""));
  if (scan != kScanNames.end()) result.scan = static_cast<Scan>(scan - kScanNames.begin());
  result.like_hardware = json.value("like_hardware", result.like_hardware);
  result.gpus = json.value("gpus", result.gpus);
  result.gpu_memory = json.value("gpu_memory", result.gpu_memory);
  result.gpu_arch = json.value("gpu_arch", result.gpu_arch);
  result.names_gpu_arch = json.value("names_gpu_arch", false);
  result.autotunes = json.value("autotunes", false);
  result.multiprocessors = json.value("multiprocessors", result.multiprocessors);
  result.step_limit = json.value("step_limit", result.step_limit);
  const char* workers = std::getenv("LOCAL_WORLD_SIZE");
  if (workers != nullptr && json.value("gpus_follow_launcher", false)) {
    result.gpus = static_cast<int>(std::clamp<long>(std::strtol(workers, nullptr, 10), 1, kMostGpus));
  }
  return result;
}

}  // namespace

std::vector<std::string> Checks::names() const {
  std::vector<std::string> result;
  for (size_t index = 0; index < kCheckNames.size(); ++index) {
    if (has(static_cast<Check>(index))) result.emplace_back(kCheckNames.at(index));
  }
  return result;
}

const Options& options() {
  static const Options current = read_options();
  return current;
}

std::string options_text(const Options& options) {
  return json_text({{"ops", kOpsNames.at(static_cast<size_t>(options.ops))},
                    {"checks", options.checks.names()},
                    {"like_hardware", options.like_hardware},
                    {"scan", kScanNames.at(static_cast<size_t>(options.scan))},
                    {"most_batches", options.most_batches},
                    {"gpus", options.gpus},
                    {"gpu_memory", options.gpu_memory},
                    {"gpu_arch", options.gpu_arch},
                    {"names_gpu_arch", options.names_gpu_arch},
                    {"autotunes", options.autotunes},
                    {"multiprocessors", options.multiprocessors},
                    {"step_limit", options.step_limit},
                    {"gpus_follow_launcher", options.gpus_follow_launcher}});
}

}  // namespace cuwhy::session
