#include "inspect/doctor/install/loader.h"

#include <algorithm>

#include "core/binary/tables.h"
#include "core/support/environment.h"
#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/doctor/install/paths.h"

namespace cuwhy::doctor {
namespace {

std::vector<std::string> folders_in(std::string_view list, const std::string& origin) {
  std::vector<std::string> folders = split(list, ":");
  for (std::string& folder : folders) {
    for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
      if (const size_t at = folder.find(token); at != std::string::npos)
        folder.replace(at, token.size(), origin);
    }
  }
  return folders;
}

std::vector<std::string> runpath_of(const Loaded& loaded) {
  return folders_in(loaded.library->dynamic.runpath, folder_of(loaded.path));
}

// An RPATH also serves what its file's libraries need, and a RUNPATH switches all of them off.
std::vector<std::string> rpaths_of(const Process& process, int index) {
  std::vector<std::string> folders;
  if (index < 0 || !process.loaded[index].library->dynamic.runpath.empty()) return folders;
  for (; index >= 0; index = process.loaded[index].parent) {
    const Loaded& asker = process.loaded[index];
    if (!asker.library->dynamic.runpath.empty()) continue;
    for (std::string& folder : folders_in(asker.library->dynamic.rpath, folder_of(asker.path)))
      folders.push_back(std::move(folder));
  }
  return folders;
}

// cuDNN opens its parts by name when they are first used, so a part from another install can come first.
std::vector<std::string> parts_of_cudnn(const Loaded& loaded) {
  std::vector<std::string> names;
  const int major = abi_number_of(loaded.name);
  if (family_of(loaded.name) != "libcudnn" || major == 0) return names;
  for (const FolderEntry& entry : entries_of(folder_of(loaded.library->path))) {
    if (entry.name.starts_with("libcudnn_") && entry.name.ends_with(fmt::format(".so.{}", major)))
      names.push_back(entry.name);
  }
  return names;
}

void add(Process& process, Loaded loaded) {
  const auto same = std::ranges::find(process.loaded, loaded.library, &Loaded::library);
  const int index = static_cast<int>(same - process.loaded.begin());
  if (loaded.route != Route::Path) process.by_name.emplace(loaded.name, index);
  if (same != process.loaded.end()) return;
  if (const std::string_view soname = loaded.library->dynamic.soname; !soname.empty())
    process.by_name.emplace(soname, index);
  process.loaded.push_back(std::move(loaded));
}

}  // namespace

const Loaded* Process::find(std::string_view name) const {
  const auto found = by_name.find(name);
  return found != by_name.end() ? &loaded[found->second] : nullptr;
}

bool Process::holds(const Library* library) const {
  return std::ranges::count(loaded, library, &Loaded::library) > 0;
}

LibraryIndex read_loader_cache(std::string_view bytes) {
  struct Header {
    char magic[20];
    u32 count;
    u32 unused[6];
  };
  struct Entry {
    u32 flags, name, path, os_version;
    u64 hardware;
  };
  // Before glibc 2.32, a table in an older format comes first.
  bytes.remove_prefix(std::min(bytes.find("glibc-ld.so.cache1.1"), bytes.size()));
  const binary::Bytes cache(reinterpret_cast<const u8*>(bytes.data()), bytes.size());
  LibraryIndex index;
  if (cache.size() < sizeof(Header)) return index;
  const binary::Bytes entries = cache.subspan(sizeof(Header));
  const size_t count =
      std::min<size_t>(binary::entry_at<Header>(cache, 0).count, entries.size() / sizeof(Entry));
  for (size_t i = 0; i < count; ++i) {
    const auto entry = binary::entry_at<Entry>(entries, i);
    index.emplace(binary::name_at(cache, entry.name), binary::name_at(cache, entry.path));
  }
  return index;
}

Loader::Loader(Libraries& libraries, LibraryIndex packaged)
    : libraries_(libraries),
      packaged_(std::move(packaged)),
      cache_(read_loader_cache(contents_of("/etc/ld.so.cache"))),
      library_path_(split(environment_variable("LD_LIBRARY_PATH"), ":;")) {}

const Library* Loader::usable(const std::string& path) {
  const Library* library = libraries_.open(path).library;
  return library != nullptr && library->is_native() ? library : nullptr;
}

Loaded Loader::search_folders(const std::vector<std::string>& folders, const std::string& name, Route route) {
  for (const std::string& folder : folders) {
    const std::string path = (folder.empty() ? "." : folder) + '/' + name;
    if (const Library* library = usable(path)) return {library, path, name, route};
  }
  return {};
}

Loaded Loader::search_index(const LibraryIndex& index, const std::string& name, Route route) {
  for (auto [entry, end] = index.equal_range(name); entry != end; ++entry) {
    if (const Library* library = usable(entry->second)) return {library, entry->second, name, route};
  }
  return {};
}

Loaded Loader::search(const Process& process, const std::string& name, int parent) {
  if (name.find('/') != std::string::npos) return {usable(name), name, name, Route::OwnPath};
  Loaded found = search_folders(rpaths_of(process, parent), name, Route::OwnPath);
  if (found.library == nullptr) found = search_folders(library_path_, name, Route::LibraryPath);
  if (found.library == nullptr && parent >= 0)
    found = search_folders(runpath_of(process.loaded[parent]), name, Route::OwnPath);
  if (found.library == nullptr) found = search_index(cache_, name, Route::System);
  if (found.library == nullptr) {
    found = search_folders(
        {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"},
        name, Route::System);
  }
  // A runtime of another CUDA than the one that PyTorch has loaded is a leftover, which nothing opens.
  const bool has_runtime = std::ranges::any_of(
      process.loaded, [](const Loaded& each) { return family_of(each.name) == "libcudart"; });
  const bool is_leftover = has_runtime && parent >= 0 && process.loaded[parent].library->needs_torch() &&
                           name.starts_with("libcudart.so.");
  if (found.library == nullptr && !is_leftover) found = search_index(packaged_, name, Route::Package);
  return found;
}

void Loader::need(Process& process, const std::string& name, int parent) {
  if (process.find(name) != nullptr) return;
  Loaded found = search(process, name, parent);
  found.parent = parent;
  if (found.library != nullptr) {
    add(process, std::move(found));
  } else {
    process.missing.push_back({name, parent});
  }
}

void Loader::follow_needs(Process& process, size_t first) {
  for (size_t index = first; index < process.loaded.size(); ++index) {
    const int parent = static_cast<int>(index);
    for (const std::string_view name : process.loaded[index].library->dynamic.needed)
      need(process, std::string(name), parent);
    for (const std::string& name : parts_of_cudnn(process.loaded[index])) {
      const size_t missing = process.missing.size();
      need(process, name, parent);
      process.missing.resize(missing);
    }
  }
}

Process Loader::start(const std::string& executable) {
  Process process;
  if (const Library* library = usable(executable))
    add(process, {library, library->path, std::string(file_name_of(executable))});
  const int parent = process.loaded.empty() ? -1 : 0;
  for (const std::string& name : split(environment_variable("LD_PRELOAD"), ": ")) {
    const Loaded found = name.empty() ? Loaded{} : search(process, name, parent);
    if (found.library == nullptr) continue;
    const std::string_view soname = found.library->dynamic.soname;
    add(process, {found.library, found.path, std::string(soname.empty() ? file_name_of(name) : soname),
                  Route::Preload, parent});
  }
  follow_needs(process, 0);
  process.missing.clear();
  return process;
}

void Loader::open(Process& process, const std::string& path) {
  const Library* library = libraries_.open(path).library;
  if (library == nullptr) return;
  const size_t first = process.loaded.size();
  add(process, {library, path, std::string(file_name_of(path)), Route::Path, first > 0 ? 0 : -1});
  if (library->is_native()) follow_needs(process, first);
}

const Library* Loader::displaced_by(const Process& process, const Loaded& loaded) {
  Loaded own;
  // What is preloaded comes before the libraries that will ask for it.
  for (const Loaded& asker : process.loaded) {
    const auto& needed = asker.library->dynamic.needed;
    const bool asks =
        &asker - process.loaded.data() == loaded.parent || std::ranges::count(needed, loaded.name) > 0;
    if (own.library != nullptr || !asks) continue;
    const binary::Dynamic& dynamic = asker.library->dynamic;
    own = search_folders(
        folders_in(dynamic.runpath.empty() ? dynamic.rpath : dynamic.runpath, folder_of(asker.path)),
        loaded.name, Route::OwnPath);
    if (own.library == loaded.library) own = {};
  }
  if (own.library == nullptr) own = search_index(packaged_, loaded.name, Route::Package);
  return own.library != loaded.library ? own.library : nullptr;
}

}  // namespace cuwhy::doctor
