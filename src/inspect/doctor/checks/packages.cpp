#include "core/knowledge/bugs.h"
#include "inspect/doctor/checks/checks.h"

namespace cuwhy::doctor {
namespace {

void check_torch(const Python& python, Findings& findings) {
  const Torch& torch = python.torch;
  if (torch.cuda.empty()) {
    findings.add({.severity = Severity::Warning,
                  .message = fmt::format("torch {} is a build for {}, so it cannot use an NVIDIA GPU",
                                         torch.version, torch.hip.empty() ? "the CPU" : "AMD's ROCm"),
                  .help = {"if you want one, install a build for CUDA"}});
  }
  for (const auto& [folder, version] : python.hidden_torches) {
    findings.add(
        {.severity = Severity::Warning,
         .message =
             fmt::format("torch {} in {} hides torch {} in {}", torch.version, torch.folder, version, folder),
         .cause = CauseId::VersionMismatch,
         .confidence = Confidence::Possible,
         .because =
             "it comes first on Python's path, and other packages may have been built for the hidden one",
         .help = {"uninstall one of them; PYTHONNOUSERSITE=1 keeps packages in ~/.local out"}});
  }
  for (const auto& [package, range] : python.wants_torch) {
    if (knowledge::is_within(torch.version, range)) continue;
    findings.add(
        {.severity = Severity::Warning,
         .message = fmt::format("{} {} is for torch {}, and this is {}", package, python.packages.at(package),
                                range.substr(0, range.find(' ')), torch.version),
         .cause = CauseId::VersionMismatch,
         .because = "its own metadata says so, and PyTorch's C++ interface changes between releases",
         .help = {fmt::format("install the {} that goes with this torch", package)}});
  }
}

}  // namespace

void check_packages(const Install& install, const knowledge::Versions& versions, Findings& findings) {
  if (!install.is_whole_environment) return;
  for (const knowledge::KnownBug* bug : knowledge::bad_releases(versions)) {
    findings.add({.severity = Severity::Warning,
                  .message = bug->summary,
                  .cause = CauseId::KnownFrameworkBug,
                  .because = fmt::format("this is the known bug {}: {}", bug->id, bug->source),
                  .help = {bug->advice}});
  }
  if (install.has_torch()) check_torch(install.python, findings);
}

}  // namespace cuwhy::doctor
