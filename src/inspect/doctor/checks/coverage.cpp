// The rules are those of docs/support.md and docs/runtime.md.
#include <algorithm>

#include "core/knowledge/compatibility.h"
#include "inspect/doctor/checks/checks.h"
#include "report/words.h"

namespace cuwhy::doctor {
namespace {

using knowledge::is_within;

constexpr std::string_view kRuntimes = ">=11,<14";

// Empty if `cuwhy run` can execute its kernels.
std::string obstacle_in(const Part& part) {
  const Library& library = part.library();
  if (!part.toolkit.empty() && !is_within(part.toolkit, kRuntimes))
    return "there is no shim for CUDA " + part.toolkit;
  if (std::ranges::none_of(part.modules, has_ptx)) return "it has no PTX";
  const bool has_shared_runtime = std::ranges::any_of(
      library.symbols(),
      [](const binary::LinkSymbol& symbol) { return symbol.name == "__cudaRegisterFatBinary"; });
  const bool is_hidden = library.is_native() && !has_shared_runtime && !library.elf.section(".symtab");
  return is_hidden ? "its CUDA runtime is static and stripped" : "";
}

Diagnosis torch_coverage(const Install& install) {
  const Torch& torch = install.python.torch;
  const bool with_ptx = std::ranges::any_of(install.parts, [](const Part& part) {
    return part.load->is_torch && part.is_torchs() && !part.modules.empty() &&
           std::ranges::all_of(part.modules, has_ptx);
  });
  Diagnosis diagnosis{.severity = Severity::Note, .message = "`cuwhy run` "};
  if (!is_within(torch.cuda, kRuntimes) || (!with_ptx && is_within(torch.version, "<2.0"))) {
    diagnosis.message += fmt::format("cannot run the operators of torch {}: {}", torch.version,
                                     with_ptx ? "there is no shim for CUDA " + torch.cuda
                                              : "it has no PTX, and is too old to run them on the host");
    diagnosis.help = {"conda-forge's builds for CUDA 11 and later have PTX"};
  } else if (with_ptx && is_within(torch.version, "<2.0 | >=2.9")) {
    diagnosis.message += "runs torch's operators as kernels, and checks their arguments and every access";
  } else {
    diagnosis.message +=
        "runs torch's operators on the host: it checks their arguments, but not torch's own kernels";
    diagnosis.help = {with_ptx ? "`--ops kernels` checks those too"
                               : "to check those too, use a build with PTX, such as conda-forge's"};
  }
  return diagnosis;
}

}  // namespace

void describe_coverage(const Install& install, Findings& findings) {
  if (install.is_whole_environment && !install.python.torch.cuda.empty())
    findings.add(torch_coverage(install));
  std::map<std::string, std::vector<std::string>> by_obstacle;
  for (const Part& part : install.parts) {
    if (!part.modules.empty() && !part.comes_with_torch())
      by_obstacle[obstacle_in(part)].push_back(part.label);
  }
  for (const auto& [obstacle, labels] : by_obstacle) {
    Diagnosis diagnosis{.severity = Severity::Note,
                        .message = "`cuwhy run` can check the kernels of " + report::listed(labels)};
    if (!obstacle.empty()) {
      diagnosis.message =
          fmt::format("`cuwhy run` cannot check the kernels of {}: {}", report::listed(labels), obstacle);
      diagnosis.help = {
          "for that, build with CUDA 11 to 13 and TORCH_CUDA_ARCH_LIST='8.0+PTX', or `nvcc -arch=sm_80 "
          "-cudart shared`"};
    }
    findings.add(std::move(diagnosis));
  }
}

}  // namespace cuwhy::doctor
