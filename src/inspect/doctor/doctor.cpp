#include "inspect/doctor/doctor.h"

#include <algorithm>

#include "core/knowledge/compatibility.h"
#include "core/support/text.h"
#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/install/paths.h"
#include "report/words.h"

namespace cuwhy::doctor {
namespace {

Result<Driver> described_driver(const std::string& text) {
  constexpr int kFirstDriverBranch = 100;
  const int major = knowledge::major_of(text);
  const bool is_number = major > 0 && text.find_first_not_of(".0123456789") == std::string::npos;
  if (is_number && major < kFirstDriverBranch && text.find('.') != std::string::npos)
    return Driver{.cuda = text};
  const std::string cuda = is_number ? knowledge::cuda_of_driver(text) : "";
  if (!cuda.empty()) return Driver{.version = text, .cuda = cuda};
  return error(
      "--driver: `{}` is not a driver version that cuwhy knows, such as 535.104.05; the CUDA version that "
      "nvidia-smi shows, such as 12.2, also serves",
      text);
}

Result<Python> python_for(const Request& request) {
  if (!request.python.empty()) return survey_python(request.python);
  if (!request.paths.empty() && !needs_environment(request.paths)) return Python{};
  Result<Python> python = survey_python("python3");
  if (request.paths.empty())
    return python ? python : error("{}\nName an interpreter with --python.", python.error().message);
  // The files may be someone else's, so a Python that was not asked for and has no PyTorch proves nothing.
  return python && !python->torch.folder.empty() ? python : Python{};
}

// Of the copy that is loaded: its full file name has it, or else its wheel.
std::string version_of_library(const Install& install, const std::string& name) {
  for (const Part& part : install.parts) {
    if (family_of(part.loaded().name) != "lib" + name) continue;
    const std::string version = version_in_name(part.library().path);
    if (version.find('.') != std::string::npos) return version;
    const auto wheel = install.python.packages.find(
        fmt::format("nvidia-{}-cu{}", name, knowledge::major_of(install.python.torch.cuda)));
    if (part.package == "nvidia" && wheel != install.python.packages.end()) return wheel->second;
  }
  return "";
}

// In the order in which the report gives them.
std::vector<std::pair<std::string, std::string>> versions_of(const Install& install, const Driver& driver,
                                                             const std::optional<Compiler>& compiler) {
  const Python& python = install.python;
  const Gpu gpu = driver.gpus.empty() ? Gpu{} : driver.gpus.front();
  std::vector<std::pair<std::string, std::string>> versions = {
      {"python", python.version}, {"torch", python.torch.version}, {"cuda", python.torch.cuda}};
  for (const char* name : {"cudnn", "nccl"}) versions.emplace_back(name, version_of_library(install, name));
  versions.insert(versions.end(), {{"nvcc", compiler ? compiler->cuda : ""},
                                   {"driver", driver.version},
                                   {"driver_cuda", driver.cuda},
                                   {"gpu", gpu.name},
                                   {"gpu_arch", gpu.arch != 0 ? report::arch_text(gpu.arch) : ""}});
  std::erase_if(versions, [](const auto& version) { return version.second.empty(); });
  return versions;
}

void name_what_is_unknown(const Driver& driver, Findings& findings) {
  if (driver.gpus.empty()) {
    findings.unchecked.push_back({.name = "the GPU",
                                  .reason = "none was found",
                                  .help = "describe one with --gpu-arch",
                                  .executed = true});
  }
  if (driver.cuda.empty()) {
    findings.unchecked.push_back({.name = "the driver",
                                  .reason = "none was found",
                                  .help = "describe one with --driver",
                                  .executed = true});
  }
}

std::string summary_of(const Install& install, const std::vector<Unchecked>& unchecked) {
  const size_t count = install.parts.size();
  std::string text = fmt::format("in {} {}", count, count == 1 ? "binary" : "binaries");
  if (!install.python.executable.empty())
    text += (install.is_whole_environment ? " of " : ", with ") + install.python.executable;
  std::vector<std::string> skipped;
  for (const Unchecked& work : unchecked) {
    if (work.executed) skipped.push_back(fmt::format("{} ({})", work.name, work.help));
  }
  return skipped.empty() ? text : text + "; not checked: " + report::listed(skipped, 4);
}

}  // namespace

Result<report::Report> examine(const Request& request) {
  Result<Driver> driver = request.driver.empty() ? Driver{} : described_driver(request.driver);
  if (!driver) return driver.error();
  std::optional<DriverQuery> query;
  if (request.driver.empty() || request.gpu_arch == 0) query.emplace();
  Result<Python> python = python_for(request);
  if (!python) return python.error();
  const Install install(std::move(*python), request.paths);
  const bool builds_extensions = install.is_whole_environment && !install.python.torch.cuda.empty();
  const std::optional<Compiler> compiler = builds_extensions ? find_compiler() : std::nullopt;
  const Driver own = query ? query->answer() : Driver{};
  if (request.driver.empty()) *driver = own;
  driver->gpus = request.gpu_arch != 0 ? std::vector{Gpu{request.gpu_arch}} : own.gpus;

  report::Inspection inspection{.command = "doctor", .versions = versions_of(install, *driver, compiler)};
  knowledge::Versions versions(inspection.versions.begin(), inspection.versions.end());
  versions.insert(install.python.packages.begin(), install.python.packages.end());
  versions["os"] = "linux";

  Findings findings;
  findings.unchecked = install.unchecked;
  check_packages(install, versions, findings);
  check_linking(install, findings);
  check_driver(install, *driver, findings);
  check_architectures(install, *driver, findings);
  check_guards(install, findings);
  check_copies(install, findings);
  check_toolkits(install, compiler, findings);
  describe_coverage(install, findings);
  name_what_is_unknown(*driver, findings);

  report::Report report{.findings = findings.sorted()};
  for (const bool executed : {false, true}) {
    std::ranges::copy_if(findings.unchecked, std::back_inserter(report.unchecked),
                         [&](const Unchecked& work) { return work.executed == executed; });
  }
  inspection.summary = summary_of(install, report.unchecked);
  report.inspection = std::move(inspection);
  return report;
}

}  // namespace cuwhy::doctor
