#include <algorithm>
#include <cstring>
#include <set>

#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/checks/wording.h"
#include "inspect/doctor/install/paths.h"

namespace cuwhy::doctor {
namespace {

// By the build id, and otherwise by size and symbols, so that gigabytes need not be compared.
bool is_same_build(const Library& one, const Library& other) {
  const auto same = [&](std::string_view section) {
    return std::ranges::equal(one.elf.section(section).value_or(binary::Bytes{}),
                              other.elf.section(section).value_or(binary::Bytes{}));
  };
  if (one.elf.section(".note.gnu.build-id")) return same(".note.gnu.build-id");
  return one.bytes.size() == other.bytes.size() && same(".dynsym");
}

void check_shadowing(const Install& install, const Process& process, const Loaded& loaded,
                     Findings& findings) {
  const std::string variable = variable_behind(loaded);
  const Library* own = variable.empty() ? nullptr : install.loader->displaced_by(process, loaded);
  if (own == nullptr) return;
  Diagnosis diagnosis{
      .severity = Severity::Warning,
      .message = fmt::format("{} puts {} in place of {}", variable, loaded.path, install.label_of(*own)),
      .library = loaded.library->path};
  if (is_same_build(*loaded.library, *own)) {
    diagnosis.severity = Severity::Note;
    diagnosis.message += "; that is harmless, since they are the same build";
  } else {
    diagnosis.cause = CauseId::VersionMismatch;
    diagnosis.confidence = Confidence::Possible;
    diagnosis.because =
        "it is another build than the one that was installed for this environment, and is mixed with the "
        "environment's other libraries";
    diagnosis.help = {unset_text(loaded)};
  }
  findings.add_folded("shadow " + folder_of(loaded.path), loaded.name, std::move(diagnosis));
}

void report_pair(const Install& install, const Load& load, const Loaded& first, const Loaded& second,
                 Findings& findings) {
  const std::string family = family_of(second.name);
  const auto label_of_asker = [&](const Loaded& copy) {
    return install.label_of(*load.process.loaded[std::max(copy.parent, 0)].library);
  };
  Diagnosis diagnosis{
      .severity = Severity::Warning,
      .message = fmt::format("{} brings a second {} into the process", load.file.label, family),
      .library = second.library->path};
  const std::string copies =
      fmt::format("{} needs {}, and {} needs {}", label_of_asker(first), install.label_of(*first.library),
                  label_of_asker(second), install.label_of(*second.library));
  if (is_nvidia_library(family) && abi_number_of(first.name) == abi_number_of(second.name)) {
    diagnosis.severity = Severity::Note;
    diagnosis.message += "; that is harmless, since both are of one major version";
    diagnosis.notes = {copies};
  } else {
    diagnosis.cause = CauseId::VersionMismatch;
    diagnosis.because = copies;
    diagnosis.notes = {"their structures may differ, and neither knows the other's handles and errors"};
    diagnosis.help = {"install builds that use the same version of it"};
  }
  findings.add_folded("copy " + load.file.package, family, std::move(diagnosis));
}

}  // namespace

void check_copies(const Install& install, Findings& findings) {
  std::set<const Library*> seen;
  for (const Load& load : install.loads) {
    std::map<std::string, const Loaded*> firsts;
    for (const Loaded& loaded : load.process.loaded) {
      if (!is_nvidia_library(loaded.name) && !is_torch_library(loaded.name)) continue;
      const auto [first, is_first] = firsts.emplace(family_of(loaded.name), &loaded);
      if (!seen.insert(loaded.library).second) continue;
      check_shadowing(install, load.process, loaded, findings);
      if (!is_first && loaded.route != Route::Path)
        report_pair(install, load, *first->second, loaded, findings);
    }
  }
  for (const auto& [path, packages] : install.python.overwritten) {
    findings.add({.severity = Severity::Warning,
                  .message = fmt::format("{} both install {}", packages, path),
                  .library = path,
                  .cause = CauseId::VersionMismatch,
                  .confidence = Confidence::Possible,
                  .because = "the one that was installed last has overwritten the other, whichever is needed",
                  .help = {"uninstall both, then install the one that torch asks for"}});
  }
}

}  // namespace cuwhy::doctor
