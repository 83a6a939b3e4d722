// Which files glibc's dynamic loader would pick, worked out without loading any. See ld.so(8).
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inspect/doctor/install/library.h"

namespace cuwhy::doctor {

enum class Route : u8 {
  Path,
  Preload,      // LD_PRELOAD.
  OwnPath,      // An RPATH or a RUNPATH.
  LibraryPath,  // LD_LIBRARY_PATH.
  System,
  Package,  // Not where the loader looks, but in a package, and packages open such files themselves.
};

struct Loaded {
  const Library* library = nullptr;
  std::string path;  // As it was found: $ORIGIN counts from here.
  std::string name;  // As it was asked for.
  Route route{};
  int parent = -1;  // The one that asked, as an index into `Process::loaded`.
};

struct Missing {
  std::string name;
  int parent = -1;
};

struct Process {
  std::vector<Loaded> loaded;
  std::vector<Missing> missing;
  std::map<std::string, int, std::less<>> by_name;

  const Loaded* find(std::string_view name) const;
  bool holds(const Library* library) const;
};

// From a library's name to its paths.
using LibraryIndex = std::multimap<std::string, std::string, std::less<>>;

// The entries of /etc/ld.so.cache. A damaged one gives what can be read of it.
LibraryIndex read_loader_cache(std::string_view bytes);

class Loader {
 public:
  Loader(Libraries& libraries, LibraryIndex packaged);

  // With LD_PRELOAD. `executable` may be empty.
  Process start(const std::string& executable);

  // Adds the file and all that it needs, as dlopen does.
  void open(Process& process, const std::string& path);

  // What `loaded` was picked in place of: the copy that its parent's RUNPATH or a package has. May be null.
  const Library* displaced_by(const Process& process, const Loaded& loaded);

 private:
  const Library* usable(const std::string& path);
  Loaded search_folders(const std::vector<std::string>& folders, const std::string& name, Route route);
  Loaded search_index(const LibraryIndex& index, const std::string& name, Route route);
  Loaded search(const Process& process, const std::string& name, int parent);
  void need(Process& process, const std::string& name, int parent);
  void follow_needs(Process& process, size_t first);

  Libraries& libraries_;
  LibraryIndex packaged_;
  LibraryIndex cache_;
  std::vector<std::string> library_path_;
};

}  // namespace cuwhy::doctor
