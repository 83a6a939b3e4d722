#include "core/knowledge/compatibility.h"
#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/checks/wording.h"

namespace cuwhy::doctor {
namespace {

using knowledge::major_of;

constexpr std::string_view kHarmless = "; that is harmless, since only the minor version differs";

void check_extension(const Install& install, const Part& part, Findings& findings) {
  const std::string& cuda = install.python.torch.cuda;
  Diagnosis diagnosis{.severity = Severity::Note,
                      .message = fmt::format("{} was compiled with CUDA {}, and torch with {}", part.label,
                                             part.toolkit, cuda),
                      .library = part.library().path};
  if (major_of(part.toolkit) == major_of(cuda)) {
    diagnosis.message += kHarmless;
  } else {
    diagnosis.severity = Severity::Warning;
    diagnosis.cause = CauseId::VersionMismatch;
    diagnosis.confidence = Confidence::Possible;
    diagnosis.because =
        "structures that they hand each other, such as cudaDeviceProp, differ between major versions";
    diagnosis.help = {rebuild_text(install, part)};
  }
  findings.add_folded("toolkit " + part.toolkit, part.label, std::move(diagnosis));
}

void check_compiler(const Compiler& compiler, const std::string& cuda, Findings& findings) {
  Diagnosis diagnosis{.severity = Severity::Note,
                      .message = fmt::format("{} is of CUDA {}, and torch was built with {}", compiler.path,
                                             compiler.cuda, cuda)};
  if (major_of(compiler.cuda) == major_of(cuda)) {
    diagnosis.message += kHarmless;
  } else {
    diagnosis.message += "; that is harmless until you build an extension";
    diagnosis.help = {fmt::format("before you do, point CUDA_HOME at a toolkit of CUDA {}", major_of(cuda))};
  }
  findings.add(std::move(diagnosis));
}

}  // namespace

void check_toolkits(const Install& install, const std::optional<Compiler>& compiler, Findings& findings) {
  const std::string& cuda = install.python.torch.cuda;
  if (cuda.empty()) return;
  const auto differs = [&](const std::string& other) {
    return !other.empty() && !knowledge::is_within(cuda, other);
  };
  for (const Part& part : install.parts) {
    if (part.library().needs_torch() && !part.is_torchs() && differs(part.toolkit))
      check_extension(install, part, findings);
  }
  if (compiler && differs(compiler->cuda)) check_compiler(*compiler, cuda, findings);
}

}  // namespace cuwhy::doctor
