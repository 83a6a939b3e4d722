#include "inspect/doctor/install/install.h"

#include <algorithm>

#include "core/knowledge/compatibility.h"
#include "core/support/files.h"

namespace cuwhy::doctor {
namespace {

bool is_python_module(const Library& library) {
  return std::ranges::any_of(library.symbols(), [](const binary::LinkSymbol& symbol) {
    return symbol.defined && symbol.name.starts_with("PyInit_");
  });
}

// "pkg/_C" for pkg/_C.cpython-311-x86_64-linux-gnu.so. Empty if the name has no such tag.
std::string untagged(const std::string& path) {
  const size_t tag = path.rfind(".cpython-");
  return tag != std::string::npos && path.find('/', tag) == std::string::npos ? path.substr(0, tag) : "";
}

// Packages such as bitsandbytes ship a build for each CUDA version, whose names differ only in digits.
std::string variant_key(const File& file) {
  std::string key = file.is_named ? file.path : file.label;
  if (!file.is_named) std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
  return key;
}

// Higher for the variant that its package is likelier to pick.
int suitability(const Load& load, const std::string& cuda) {
  if (!load.is_whole()) return 0;
  if (cuda.empty()) return 1;
  std::string digits = cuda;
  std::erase(digits, '.');
  if (load.file.label.find(digits) != std::string::npos) return 3;
  const bool other_runtime = std::ranges::any_of(load.library().dynamic.needed, [&](std::string_view name) {
    return family_of(name) == "libcudart" && abi_number_of(name) != knowledge::major_of(cuda);
  });
  return other_runtime ? 1 : 2;
}

FileSearch search_named(const std::vector<std::string>& paths) {
  FileSearch search;
  for (const std::string& path : paths) {
    if (is_folder(path)) {
      search.add_folder(path);
    } else {
      search.files.push_back({.path = path, .label = path, .package = path, .is_named = true});
    }
  }
  return search;
}

}  // namespace

bool Load::is_module() const { return is_torch || is_python_module(library()); }

bool Load::is_whole() const {
  return std::ranges::all_of(process.missing, is_driver_library, &Missing::name);
}

bool Part::is_nvidias() const {
  const bool is_named = load->file.is_named && static_cast<size_t>(index) == load->first;
  return !is_named && is_nvidia_library(file_name_of(loaded().name));
}

bool Part::is_torchs() const { return package == "torch" || is_torch_library(loaded().name); }

bool Part::comes_with_torch() const { return is_torchs() || load->file.package == "torch"; }

Install::Install(Python environment, const std::vector<std::string>& paths)
    : python(std::move(environment)), is_whole_environment(paths.empty()) {
  std::vector<File> candidates = find_files(paths);
  LibraryIndex packaged;
  for (const File& file : files) {
    packaged.emplace(file_name_of(file.path), file.path);
    if (const Library* library = libraries.open(file.path).library) owners_.emplace(library, &file);
  }
  loader.emplace(libraries, std::move(packaged));
  const Process base = import_torch();
  std::erase_if(candidates, [&](const File& file) { return !is_wanted(file); });
  choose_loads(candidates, base);
}

std::vector<File> Install::find_files(const std::vector<std::string>& paths) {
  FileSearch environment;
  environment.add_environment(python);
  const FileSearch named = search_named(paths);
  files = named.files;
  files.insert(files.end(), environment.files.begin(), environment.files.end());
  const FileSearch& chosen = is_whole_environment ? environment : named;
  for (const std::string& folder : chosen.unread)
    unchecked.push_back(
        {.name = folder, .reason = "it cannot be listed, or lies past the limits of a search"});
  if (!is_whole_environment && named.files.empty() && named.unread.empty())
    unchecked.push_back({.name = paths.front(), .reason = "it holds no shared library"});
  return chosen.files;
}

bool Install::is_wanted(const File& file) {
  const Libraries::Opened& opened = libraries.open(file.path);
  if (opened.is_damaged) {
    damaged.push_back({file, opened.problem});
  } else if (opened.library == nullptr) {
    // Linker scripts and links to nothing are ordinary among installed files.
    if (file.is_named || (!opened.is_foreign && exists(file.path)))
      unchecked.push_back({file.label, opened.problem});
  }
  if (opened.library == nullptr) return false;
  if (file.is_named && binary::is_elf(opened.library->bytes) && opened.library->elf.sections.empty())
    unchecked.push_back(
        {file.label, "its table of sections was removed, so its needs and GPU code are not seen"});
  if (file.is_named) return true;
  const std::string_view name = file_name_of(file.path);
  // NVIDIA's libraries count where something needs them.
  const bool is_nvidias = file.package == "nvidia" || is_nvidia_library(name) || is_driver_library(name);
  if (!opened.library->concerns_cuda() || (is_nvidias && is_whole_environment)) return false;
  const std::string stem = untagged(file.path);
  if (stem.empty() || python.suffixes.empty()) return true;
  if (std::ranges::count(python.suffixes, file.path.substr(stem.size())) > 0) return true;
  if (std::ranges::none_of(python.suffixes, [&](const std::string& suffix) { return exists(stem + suffix); }))
    for_other_pythons.push_back(file);
  return false;
}

Process Install::import_torch() {
  Process process = loader->start(python.executable);
  if (!has_torch()) return process;
  const size_t first = process.loaded.size();
  const std::string& folder = python.torch.folder;
  loader->open(process, folder + "/lib/libtorch_global_deps.so");
  for (const std::string& suffix : python.suffixes) loader->open(process, folder + "/_C" + suffix);
  if (process.loaded.size() > first) {
    loads.push_back({{.path = folder, .label = "torch", .package = "torch"}, process, first, true});
    if (is_whole_environment) add_parts(loads.back());
  }
  process.missing.clear();
  return process;
}

void Install::choose_loads(const std::vector<File>& candidates, const Process& base) {
  std::map<std::string, std::vector<Load>> variants;
  const Process bare = loader->start("");
  for (const File& file : candidates) {
    const Library& library = *libraries.open(file.path).library;
    if (is_whole_environment && base.holds(&library)) continue;
    // A program is a process of its own.
    const bool is_program = library.elf.section(".interp") && file.path.find(".so") == std::string::npos;
    Load load{file, is_program ? Process{} : (base.holds(&library) ? bare : base)};
    load.first = load.process.loaded.size();
    loader->open(load.process, is_program ? library.path : file.path);
    if (load.process.loaded.size() > load.first) variants[variant_key(file)].push_back(std::move(load));
  }
  std::vector<Load> chosen;
  for (auto& [key, group] : variants) {
    const auto score = [&](const Load& load) { return suitability(load, python.torch.cuda); };
    const int best = score(std::ranges::max(group, {}, score));
    std::erase_if(group, [&](const Load& load) { return score(load) < best; });
    if (best == 0) group.erase(group.begin(), group.end() - 1);
    std::ranges::move(group, std::back_inserter(chosen));
  }
  // A library that a module needs is judged as that module loads it.
  for (const bool leading : {true, false}) {
    for (const Load& load : chosen) {
      const bool leads = load.file.is_named || load.is_module();
      if (leads != leading || (!load.file.is_named && covered_.contains(&load.library()))) continue;
      add_parts(loads.emplace_back(load));
    }
  }
}

void Install::add_parts(const Load& load) {
  for (size_t index = load.first; index < load.process.loaded.size(); ++index) {
    const Loaded& loaded = load.process.loaded[index];
    const Library& library = *loaded.library;
    if (is_driver_library(loaded.name) || !covered_.insert(&library).second) continue;
    const auto owner = owners_.find(&library);
    Part part{&load, static_cast<int>(index), label_of(library),
              owner != owners_.end() ? owner->second->package : ""};
    if (!part.is_nvidias()) {
      if (auto modules = read_modules(library.device_code)) {
        part.modules = std::move(*modules);
        part.toolkit = toolkit_of(part.modules);
      } else {
        unchecked.push_back({part.label, modules.error().message, "reinstall or rebuild it"});
      }
    }
    parts.push_back(std::move(part));
  }
}

std::string Install::label_of(const Library& library) const {
  const auto owner = owners_.find(&library);
  return owner != owners_.end() ? owner->second->label : library.path;
}

bool needs_environment(const std::vector<std::string>& paths) {
  Libraries libraries;
  return std::ranges::any_of(search_named(paths).files, [&](const File& file) {
    const Library* library = libraries.open(file.path).library;
    return library != nullptr && (library->needs_torch() || is_python_module(*library));
  });
}

}  // namespace cuwhy::doctor
