#include <algorithm>
#include <set>

#include "core/knowledge/compatibility.h"
#include "core/support/text.h"
#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/checks/wording.h"
#include "report/words.h"

namespace cuwhy::doctor {
namespace {

using binary::Image;
using knowledge::compare_versions;

// Of PTX. Extensions have far less, and PyTorch far more.
constexpr u64 kSlowToCompile = u64{100} << 20;

enum class Fit : u8 { Native, Compiled, PtxTooNew, None };

// How the modules of one library fit one GPU.
struct Tally {
  std::array<size_t, 4> counts{};
  u64 ptx_bytes = 0;             // That the driver has to compile.
  std::string isa;               // The newest that it cannot.
  bool has_older = false;        // A module without a fit was built for older GPUs in general.
  std::set<std::string> builds;  // The different lists of targets among those.
  std::map<std::pair<Image::Kind, int>, std::set<std::string>> targets;  // Of the modules without a fit.

  size_t operator[](Fit fit) const { return counts.at(static_cast<size_t>(fit)); }
  size_t running() const { return (*this)[Fit::Native] + (*this)[Fit::Compiled]; }
  size_t total() const { return running() + (*this)[Fit::PtxTooNew] + (*this)[Fit::None]; }
};

// Machine code if any fits, else the PTX for the newest architecture that does.
const Image* image_for(const Module& module, int arch) {
  const Image* best = nullptr;
  for (const Image& image : module.images) {
    if (!fits(image, arch)) continue;
    if (image.kind == Image::Kind::MachineCode) return &image;
    if (best == nullptr || image.arch > best->arch) best = &image;
  }
  return best;
}

Fit fit_of(const Image* image, const Driver& driver) {
  if (image == nullptr) return Fit::None;
  if (image->kind == Image::Kind::MachineCode) return Fit::Native;
  const bool too_new = !driver.cuda.empty() &&
                       std::is_gt(compare_versions(knowledge::cuda_of_ptx(isa_of(*image)), driver.cuda));
  return too_new ? Fit::PtxTooNew : Fit::Compiled;
}

Tally tally_of(const std::vector<Module>& modules, int arch, const Driver& driver) {
  Tally tally;
  for (const Module& module : modules) {
    const Image* chosen = image_for(module, arch);
    const Fit fit = fit_of(chosen, driver);
    ++tally.counts.at(static_cast<size_t>(fit));
    if (fit == Fit::Compiled) tally.ptx_bytes += chosen->unpacked_size;
    if (fit == Fit::PtxTooNew && std::is_gt(compare_versions(isa_of(*chosen), tally.isa)))
      tally.isa = isa_of(*chosen);
    if (fit != Fit::None) continue;
    std::string build;
    for (const Image& image : module.images) {
      build += target_of(image);
      tally.targets[{image.kind, image.arch}].insert(target_of(image));
      tally.has_older |= image.arch < arch && image.reach == Image::Reach::Usual;
    }
    tally.builds.insert(build);
  }
  return tally;
}

std::string targets_text(const Tally& tally) {
  std::map<Image::Kind, std::vector<std::string>> names;
  for (const auto& [key, targets] : tally.targets)
    names[key.first].insert(names[key.first].end(), targets.begin(), targets.end());
  const auto part = [&](Image::Kind kind, std::string_view noun) {
    return names[kind].empty() ? fmt::format("no {}", noun)
                               : fmt::format("{} for {}", noun, report::listed(names[kind], 16));
  };
  return part(Image::Kind::MachineCode, "machine code") + ", and " + part(Image::Kind::Ptx, "PTX");
}

class GpuCheck {
 public:
  GpuCheck(const Install& install, const Driver& driver, const Gpu& gpu, Findings& findings)
      : install_(install),
        driver_(driver),
        gpu_(gpu),
        arch_(report::arch_text(gpu.arch)),
        findings_(findings) {}

  void run() {
    for (const Part& part : install_.parts) {
      const Tally& tally = tallies_[&part] = tally_of(part.modules, gpu_.arch, driver_);
      size_t& most = largest_running_[part.package];
      most = std::max(most, tally.running());
    }
    for (const Part& part : install_.parts) {
      if (!part.modules.empty()) judge(part, tallies_[&part]);
    }
    for (const Part& part : install_.parts) {
      if (part.is_nvidias() && !failed_.contains(part.load)) judge_nvidias(part);
    }
  }

 private:
  std::string gpu_text() const {
    return gpu_.name.empty() ? "a GPU of compute capability " + arch_
                             : fmt::format("the {} (compute capability {})", gpu_.name, arch_);
  }

  void report(const Part& part, std::string_view kind, Diagnosis diagnosis) {
    diagnosis.library = part.library().path;
    if (diagnosis.severity == Severity::Error) failed_.insert(part.load);
    const std::string& owner = part.load->file.package;
    findings_.add_folded(fmt::format("{} {} {}", kind, arch_, owner), part.label, std::move(diagnosis));
  }

  std::string build_help(const Part& part) const {
    const auto known = knowledge::find_architecture(arch_);
    std::string toolkits;
    if (known)
      toolkits = known->last_cuda.empty() ? fmt::format("CUDA {} or later", known->first_cuda)
                                          : fmt::format("CUDA {} or earlier", known->last_cuda);
    if (part.is_nvidias()) return "install a release of it that supports this GPU";
    if (part.comes_with_torch())
      return fmt::format("install a torch that is built for sm_{}{}", gpu_.arch,
                         known ? "; that takes " + toolkits : "");
    const std::string how = part.load->library().needs_torch()
                                ? fmt::format("TORCH_CUDA_ARCH_LIST='{}+PTX'", arch_)
                                : fmt::format("`nvcc -arch=sm_{}`", gpu_.arch);
    return fmt::format("rebuild it from a clean build folder with {}{}", how,
                       known ? ", using " + toolkits : "");
  }

  Diagnosis without_code(const Part& part, const Tally& tally) const {
    const bool is_whole = tally[Fit::None] == tally.total();
    return {.message = is_whole ? fmt::format("{} has no code for {}", part.label, gpu_text())
                                : fmt::format("{} has no code for {} in {} of its {} modules", part.label,
                                              gpu_text(), tally[Fit::None], tally.total()),
            .cause = CauseId::ArchNotBuilt,
            .because = (is_whole ? "it has " : "those have ") + targets_text(tally),
            .error = "cudaErrorNoKernelImageForDevice",
            .help = {build_help(part)}};
  }

  Diagnosis ptx_too_new(const Part& part, const Tally& tally) const {
    const std::string cuda = knowledge::cuda_of_ptx(tally.isa);
    return {.message = fmt::format("{} has only PTX for {}, and the driver cannot compile it", part.label,
                                   gpu_text()),
            .cause = CauseId::DriverTooOld,
            .because = fmt::format("PTX {} needs {} (CUDA {}), and {}", tally.isa, needed_driver_text(cuda),
                                   cuda, driver_text(driver_)),
            .error = "cudaErrorUnsupportedPtxVersion",
            .help = {update_driver_text(), "or " + build_help(part)}};
  }

  void judge(const Part& part, const Tally& tally) {
    if (tally[Fit::PtxTooNew] > 0) return report(part, "ptx", ptx_too_new(part, tally));
    if (tally[Fit::None] > 0) {
      Diagnosis diagnosis = without_code(part, tally);
      const bool has_shim = !part.package.empty() && largest_running_[part.package] >= tally.total();
      const bool is_mostly_older = tally.has_older && 2 * tally[Fit::None] > tally.total();
      if (has_shim || (tally.running() > 0 && !is_mostly_older)) {
        soften(diagnosis, tally);
      } else if (part.comes_with_torch() && !part.is_torchs()) {
        limit_to_callers(diagnosis);
      }
      report(part, "none", std::move(diagnosis));
    }
    if (tally[Fit::Compiled] > 0) report(part, "compiled", compiled(part, tally));
  }

  static void limit_to_callers(Diagnosis& diagnosis) {
    diagnosis.severity = Severity::Warning;
    diagnosis.notes = {"only a program that calls this library is affected"};
  }

  // Packages hold kernels for particular GPUs beside general ones, and choose when they run. So does a cuDNN
  // that is linked in, with many lists of targets; the leftovers of an earlier build have one.
  static void soften(Diagnosis& diagnosis, const Tally& tally) {
    if (tally.has_older && tally.builds.size() == 1) {
      diagnosis.severity = Severity::Warning;
      diagnosis.notes = {
          "the rest of its package has code for it, so this may be left from an earlier build"};
    } else {
      diagnosis = {
          .severity = Severity::Note,
          .message = diagnosis.message + "; that is harmless if its package uses them only on other GPUs",
          .notes = {diagnosis.because}};
    }
  }

  Diagnosis compiled(const Part& part, const Tally& tally) const {
    const bool is_slow = tally.ptx_bytes > kSlowToCompile;
    return {.severity = is_slow ? Severity::Warning : Severity::Note,
            .message = fmt::format("{} runs on {} only after the driver has compiled its PTX ({}); {}",
                                   part.label, gpu_text(), byte_size(tally.ptx_bytes),
                                   is_slow ? "the first use can take many minutes"
                                           : "that is harmless, but delays the first use"),
            .help = is_slow ? std::vector{build_help(part)} : std::vector<std::string>{}};
  }

  // These have modules for single architectures, so only a library with nothing at all says something.
  void judge_nvidias(const Part& part) {
    const auto modules = read_modules(part.library().device_code, [&](const Module& module) {
      return image_for(module, gpu_.arch) != nullptr;
    });
    if (!modules || modules->empty()) return;
    const Tally tally = tally_of(*modules, gpu_.arch, driver_);
    // cuFFT keeps its kernels elsewhere, and here only an empty module for nvcc's default architecture.
    if (tally[Fit::None] < tally.total() || tally.targets.size() == 1) return;
    Diagnosis diagnosis = without_code(part, tally);
    limit_to_callers(diagnosis);
    report(part, "nvidia", std::move(diagnosis));
  }

  const Install& install_;
  const Driver& driver_;
  const Gpu& gpu_;
  const std::string arch_;
  Findings& findings_;
  std::map<const Part*, Tally> tallies_;
  std::map<std::string, size_t> largest_running_;
  std::set<const Load*> failed_;
};

void list_targets(const Part& part, Findings& findings) {
  constexpr int kNoGpu = -1;
  const Tally tally = tally_of(part.modules, kNoGpu, {});
  const std::string built = part.toolkit.empty() ? "" : ", from CUDA " + part.toolkit;
  findings.add({.severity = Severity::Note,
                .message = fmt::format("{} has {}{}", part.label, targets_text(tally), built),
                .library = part.library().path});
}

}  // namespace

void check_architectures(const Install& install, const Driver& driver, Findings& findings) {
  for (const Gpu& gpu : driver.gpus) GpuCheck(install, driver, gpu, findings).run();
  // With no GPU to compare with, the user can still compare.
  for (const Part& part : install.parts) {
    const bool is_asked_for = part.load->file.is_named || (part.load->is_torch && part.is_torchs());
    if (driver.gpus.empty() && is_asked_for && !part.modules.empty()) list_targets(part, findings);
  }
}

}  // namespace cuwhy::doctor
