// A function's static has a guard variable, _ZGV<name>, beside its value, _Z<name>. If the loader makes one
// guard of those in two libraries and leaves each its own value, only the first to run initialises its value.
#include <algorithm>
#include <set>

#include "inspect/doctor/checks/checks.h"
#include "inspect/doctor/checks/symbols.h"

namespace cuwhy::doctor {
namespace {

using binary::LinkSymbol;

constexpr std::string_view kGuardPrefix = "_ZGV";

struct Holder {
  const Library* library = nullptr;
  const Load* load = nullptr;
  bool is_unique = false;  // Then it is shared even among libraries that are opened apart.
  bool exports_value = false;
};

std::string value_of(std::string_view guard) { return "_Z" + std::string(guard.substr(kGuardPrefix.size())); }

bool concerns_us(const Load& load, const Loaded& loaded) {
  return &load.library() == loaded.library || loaded.library->concerns_cuda() ||
         is_torch_library(loaded.name) || load.file.is_named;
}

std::map<std::string_view, std::vector<Holder>> holders_by_guard(const Install& install) {
  std::map<std::string_view, std::vector<Holder>> holders;
  std::set<const Library*> seen;
  for (const Load& load : install.loads) {
    for (const Loaded& loaded : load.process.loaded) {
      const Library& library = *loaded.library;
      if (!concerns_us(load, loaded) || !seen.insert(&library).second) continue;
      for (const LinkSymbol& symbol : library.symbols()) {
        if (!symbol.defined || !symbol.is_data || !symbol.name.starts_with(kGuardPrefix)) continue;
        const bool is_unique = symbol.binding == LinkSymbol::Binding::Unique;
        if (is_unique || !library.dynamic.symbolic)
          holders[symbol.name].push_back(
              {&library, &load, is_unique, library.exports(value_of(symbol.name))});
      }
    }
  }
  return holders;
}

// The compiler drops a value that is never read. Only a file that is not stripped shows that it has not.
enum class Value : u8 { Absent, Unknown, Private };

Value private_value(const Library& library, const std::string& value) {
  const std::vector<LinkSymbol> symbols = binary::read_symbols(library.elf, ".symtab");
  if (std::ranges::count(symbols, value, &LinkSymbol::name) > 0) return Value::Private;
  const bool has_locals = std::ranges::any_of(symbols, [](const LinkSymbol& symbol) {
    return symbol.is_data && symbol.binding == LinkSymbol::Binding::Local;
  });
  return has_locals ? Value::Absent : Value::Unknown;
}

void report_clash(const Install& install, std::string_view guard, const Holder& first, const Holder& second,
                  Findings& findings) {
  const bool always_together = second.load->process.holds(first.library);
  if (!always_together && !(first.is_unique && second.is_unique)) return;
  const std::string value = value_of(guard);
  Value known = Value::Private;
  for (const Holder* holder : {&first, &second}) {
    if (!holder->exports_value) known = std::min(known, private_value(*holder->library, value));
  }
  if (known == Value::Absent) return;
  const std::string names =
      fmt::format("{} and {}", install.label_of(*first.library), install.label_of(*second.library));
  Diagnosis diagnosis{
      .severity = always_together ? Severity::Error : Severity::Warning,
      .message =
          fmt::format("{} share the guard of the static `{}`, but not its value", names, readable(value)),
      .library = second.library->path,
      .cause = CauseId::KnownFrameworkBug,
      .confidence = known == Value::Private ? Confidence::Proved : Confidence::Likely,
      .because = "whichever runs first marks it as initialised for both, so the other's value stays zero"};
  if (!always_together) diagnosis.notes.emplace_back("this matters only in a process that loads both");
  if (guard.find("3cub") != std::string_view::npos && guard.find("DeviceCount") != std::string_view::npos) {
    diagnosis.error = "cudaErrorInvalidDevice";
    diagnosis.notes.emplace_back(
        "CUB then counts no devices, and a sort or a scan fails with `invalid device ordinal`, although the "
        "device number is fine");
    diagnosis.help.emplace_back(
        "build one of them with -DTHRUST_CUB_WRAPPED_NAMESPACE=<a name of its own> (CUDA 11.5 or later)");
  }
  diagnosis.help.emplace_back(
      "keep the guard private too: build one of them with -fvisibility=hidden, or link it with a version "
      "script");
  findings.add_folded("guard " + names, fmt::format("`{}`", readable(value)), std::move(diagnosis));
}

}  // namespace

void check_guards(const Install& install, Findings& findings) {
  for (const auto& [guard, holders] : holders_by_guard(install)) {
    for (size_t later = 1; later < holders.size(); ++later) {
      const Holder& second = holders[later];
      if (second.load->is_torch && !install.is_whole_environment) continue;
      const auto first = std::ranges::find_if(
          holders, [&](const Holder& each) { return !each.exports_value || !second.exports_value; });
      if (first < holders.begin() + static_cast<i64>(later))
        report_clash(install, guard, *first, second, findings);
    }
  }
}

}  // namespace cuwhy::doctor
