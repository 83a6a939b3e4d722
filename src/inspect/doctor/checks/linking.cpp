#include <algorithm>

#include "core/knowledge/compatibility.h"
#include "core/support/text.h"
#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/checks/symbols.h"
#include "inspect/doctor/checks/wording.h"
#include "inspect/doctor/install/paths.h"
#include "report/words.h"

namespace cuwhy::doctor {
namespace {

using binary::LinkSymbol;

constexpr size_t kSymbolsExamined = 50;

class LinkCheck {
 public:
  LinkCheck(const Install& install, const Part& part, Findings& findings)
      : install_(install),
        part_(part),
        load_(*part.load),
        torch_(install.python.torch),
        findings_(findings) {}

  void run() {
    const Library& library = part_.library();
    if (!library.is_native()) return;
    if (lacks_libraries() || lacks_versions()) return;
    // What is missing elsewhere in the load might have had the symbols.
    if (load_.is_whole() && (library.concerns_cuda() || is_root() || part_.is_nvidias())) check_symbols();
  }

 private:
  bool is_root() const { return static_cast<size_t>(part_.index) == load_.first; }

  // A plain library may be a plug-in that is never opened, and a module's lack may be an optional feature's.
  Severity severity(bool is_essential) const {
    if (load_.is_torch || load_.file.is_named) return Severity::Error;
    if (is_essential && (load_.is_module() || load_.library().needs_torch()) && !part_.is_torchs())
      return Severity::Error;
    const bool is_optional =
        !load_.is_module() || std::ranges::any_of(install_.loads, [&](const Load& other) {
          return other.file.package == load_.file.package && other.is_whole() && other.is_module();
        });
    return is_essential || !is_optional ? Severity::Warning : Severity::Note;
  }

  void report(std::string_view kind, const std::string& lack, Diagnosis diagnosis) {
    std::string subject = load_.is_torch ? "`import torch` fails" : load_.file.label + " cannot be loaded";
    if (part_.loaded().name.starts_with("libcudnn_")) subject = "cuDNN fails when it is used";
    diagnosis.message =
        fmt::format("{}: {} needs {}", subject, is_root() && !load_.is_torch ? "it" : part_.label, lack);
    if (diagnosis.severity == Severity::Note)
      diagnosis.message += "; that is harmless unless you use this part of its package";
    diagnosis.library = part_.library().path;
    if (diagnosis.help.empty()) diagnosis.help = {rebuild_text(install_, part_)};
    findings_.add_folded(fmt::format("{} {}", kind, load_.file.package), part_.label, std::move(diagnosis));
  }

  // Empty if the name does not tell.
  std::string reason_for_lack(const std::string& name) const {
    const bool is_runtime = family_of(name) == "libcudart";
    if (!install_.has_torch())
      return is_torch_library(name) ? "it was built for PyTorch, and this Python has none" : "";
    if (load_.is_torch || part_.is_torchs() || !(is_runtime || is_torch_library(name))) return "";
    if (torch_.cuda.empty() && name.find("cuda") != std::string::npos)
      return fmt::format("it was built for a torch with CUDA, and torch {} has none", torch_.version);
    if (!is_runtime)
      return fmt::format("it was built for another torch than {}, which has no such library", torch_.version);
    if (abi_number_of(name) == knowledge::major_of(torch_.cuda)) return "";
    return fmt::format("it was built with CUDA {}, and torch with CUDA {}", abi_number_of(name), torch_.cuda);
  }

  bool lacks_libraries() {
    std::vector<std::string> names;
    for (const Missing& missing : load_.process.missing) {
      if (missing.parent == part_.index && !is_driver_library(missing.name)) names.push_back(missing.name);
    }
    if (names.empty()) return false;
    if (install_.python.executable.empty() && std::ranges::any_of(names, is_torch_library)) {
      findings_.unchecked.push_back({.name = "the symbols of " + part_.label,
                                     .reason = "no Python with PyTorch was found",
                                     .help = "name one with --python",
                                     .executed = true});
      return true;
    }
    Diagnosis diagnosis{.cause = CauseId::VersionMismatch};
    for (const std::string& name : names) {
      if (diagnosis.because.empty()) diagnosis.because = reason_for_lack(name);
    }
    diagnosis.severity = severity(!diagnosis.because.empty());
    if (diagnosis.because.empty()) {
      diagnosis.cause.reset();
      diagnosis.help = {"install the package that has it, or add its folder to LD_LIBRARY_PATH"};
    } else if (!install_.has_torch()) {
      diagnosis.help = {"install PyTorch, or name the right interpreter with --python"};
    }
    report("library",
           fmt::format("{}, which {} not found", report::listed(names, 4), names.size() == 1 ? "is" : "are"),
           std::move(diagnosis));
    return true;
  }

  // If the environment's own copy of `provider` was pushed aside and `would_do`, that is the cause.
  template <class Test>
  bool blame_shadowing(const Loaded& provider, Diagnosis& diagnosis, Test would_do) const {
    const Library* own = install_.loader->displaced_by(load_.process, provider);
    if (own == nullptr || !would_do(*own)) return false;
    const std::string variable = variable_behind(provider);
    diagnosis.because =
        fmt::format("{} puts {} in place of {}, which has it", variable.empty() ? "the loader" : variable,
                    provider.path, install_.label_of(*own));
    diagnosis.help = {variable.empty() ? fmt::format("put {} first in LD_LIBRARY_PATH", folder_of(own->path))
                                       : unset_text(provider)};
    diagnosis.confidence = Confidence::Proved;
    return true;
  }

  bool lacks_versions() {
    for (const binary::NeededVersion& need : part_.library().dynamic.needed_versions) {
      const auto defines = [&](const Library& library) {
        const auto& versions = library.dynamic.defined_versions;
        return versions.empty() || std::ranges::count(versions, need.version) > 0;
      };
      const Loaded* provider = load_.process.find(need.library);
      if (provider == nullptr || defines(*provider->library)) continue;
      Diagnosis diagnosis{
          .severity = severity(true),
          .cause = CauseId::VersionMismatch,
          .because = fmt::format("it was built with a newer one than {}", provider->library->path)};
      if (!blame_shadowing(*provider, diagnosis, defines) && need.library.starts_with("libstdc++"))
        diagnosis.help = {
            "update that library (in conda, the package libstdcxx-ng), or rebuild with an older compiler"};
      report("version", fmt::format("version {} of {}", need.version, need.library), std::move(diagnosis));
      return true;
    }
    return false;
  }

  bool has_driver() const {
    const Loaded* driver = load_.process.find("libcuda.so.1");
    return driver != nullptr && driver->library->exports("cuModuleLoad");
  }

  bool is_resolved(std::string_view symbol) const {
    const auto& loaded = load_.process.loaded;
    if (std::ranges::any_of(loaded, [&](const Loaded& each) { return each.library->exports(symbol); }))
      return true;
    if (symbol.starts_with("nvml") || (is_driver_symbol(symbol) && !has_driver())) return true;
    // Where the interpreter could not be read, as behind a wrapper script, its symbols are unknown.
    if (is_python_symbol(symbol) && std::ranges::none_of(loaded, [](const Loaded& each) {
          return each.library->exports("Py_Initialize");
        }))
      return true;
    if (load_.is_torch) return false;
    // Its package may first open a sibling for all to see.
    return std::ranges::any_of(install_.files, [&](const File& file) {
      const Library* sibling =
          file.package == load_.file.package ? install_.libraries.open(file.path).library : nullptr;
      return sibling != nullptr && sibling->exports(symbol);
    });
  }

  void explain_by_namesake(const std::vector<std::string_view>& symbols, std::string_view& shown,
                           Diagnosis& diagnosis) const {
    std::optional<Namesake> best;
    for (size_t i = 0; i < std::min(symbols.size(), kSymbolsExamined) && !(best && best->differs_only_in_abi);
         ++i) {
      const std::optional<Namesake> namesake = find_namesake(load_.process, symbols[i]);
      if (!namesake || (best && !namesake->differs_only_in_abi)) continue;
      best = namesake;
      shown = symbols[i];
    }
    if (!best) return;
    const std::string provider = install_.label_of(*best->library);
    if (best->differs_only_in_abi) {
      const int theirs = uses_cxx11_abi(best->symbol) ? 1 : 0;
      diagnosis.because =
          fmt::format("it was built for another C++ ABI: with _GLIBCXX_USE_CXX11_ABI={}, and {} with {}",
                      1 - theirs, provider, theirs);
      diagnosis.confidence = Confidence::Proved;
      diagnosis.help = {fmt::format("it needs a build with -D_GLIBCXX_USE_CXX11_ABI={}", theirs),
                        rebuild_text(install_, part_)};
    } else {
      diagnosis.notes.push_back(fmt::format("{} has `{}` instead", provider, readable(best->symbol)));
    }
  }

  void check_symbols() {
    std::vector<std::string_view> symbols;
    for (const LinkSymbol& symbol : part_.library().symbols()) {
      if (symbol.defined || symbol.binding != LinkSymbol::Binding::Global || is_resolved(symbol.name))
        continue;
      symbols.insert(is_torch_symbol(symbol.name) ? symbols.begin() : symbols.end(), symbol.name);
    }
    if (symbols.empty()) return;
    std::string_view shown = symbols.front();
    const bool is_torchs = is_torch_symbol(shown) && install_.has_torch();
    Diagnosis diagnosis{
        .severity = severity(is_torchs || load_.is_module()),
        .cause = CauseId::VersionMismatch,
        .confidence = Confidence::Likely,
        .because =
            "it was built with other versions of its libraries, or a source file was left out of its build"};
    if (is_torchs) diagnosis.because = fmt::format("it was built for another torch than {}", torch_.version);
    if (is_python_symbol(shown))
      diagnosis.because = fmt::format("it was built for another Python than {}", install_.python.version);
    if (is_driver_symbol(shown)) {
      diagnosis.cause = CauseId::DriverTooOld;
      diagnosis.because = "that function is newer than the driver";
      diagnosis.help = {update_driver_text()};
    }
    const bool is_shadowed = std::ranges::any_of(load_.process.loaded, [&](const Loaded& provider) {
      return blame_shadowing(provider, diagnosis, [&](const Library& own) { return own.exports(shown); });
    });
    if (!is_shadowed) explain_by_namesake(symbols, shown, diagnosis);
    diagnosis.notes.push_back(fmt::format("the loader says: undefined symbol: {}", shown));
    const std::string more = symbols.size() > 1 ? " and " + counted(symbols.size() - 1, "more symbol") : "";
    report("symbol", fmt::format("`{}`{}, which no library has", readable(shown), more),
           std::move(diagnosis));
  }

  const Install& install_;
  const Part& part_;
  const Load& load_;
  const Torch& torch_;
  Findings& findings_;
};

}  // namespace

void check_linking(const Install& install, Findings& findings) {
  for (const auto& [file, problem] : install.damaged) {
    findings.add({.severity = file.is_named || file.package == "torch" ? Severity::Error : Severity::Warning,
                  .message = fmt::format("{} is damaged: {}", file.label, problem),
                  .library = file.path,
                  .notes = {"a full disk or an interrupted download leaves such files"},
                  .help = {"reinstall its package, with `pip install --force-reinstall --no-cache-dir`"}});
  }
  for (const File& file : install.for_other_pythons) {
    findings.add_folded(
        "python " + file.package, file.label,
        {.message = fmt::format("{} cannot be imported by Python {}", file.label, install.python.version),
         .library = file.path,
         .cause = CauseId::VersionMismatch,
         .because = "its name says that it was built for another Python, and there is no build for this one "
                    "beside it",
         .help = {"rebuild or reinstall its package with this Python"}});
  }
  for (const Part& part : install.parts) LinkCheck(install, part, findings).run();
}

}  // namespace cuwhy::doctor
