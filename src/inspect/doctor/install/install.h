// The binaries under inspection, each as a process would load it.
#pragma once

#include <deque>

#include "core/finding/finding.h"
#include "inspect/doctor/install/device_code.h"
#include "inspect/doctor/install/files.h"
#include "inspect/doctor/install/loader.h"

namespace cuwhy::doctor {

// A file that a program opens, in a process that has already imported PyTorch if there is one.
struct Load {
  File file;
  Process process;
  size_t first = 0;       // Where its own libraries start in `process.loaded`.
  bool is_torch = false;  // It is `import torch` itself.

  const Library& library() const { return *process.loaded[first].library; }
  bool is_module() const;  // Python imports it.
  bool is_whole() const;   // All libraries were found, but for the driver's.
};

// A library, in the first load that brings it in.
struct Part {
  const Load* load = nullptr;
  int index = 0;
  std::string label;
  std::string package;  // Empty for one from outside the packages.
  // Not read in advance for NVIDIA's own libraries, which have thousands.
  std::vector<Module> modules;
  std::string toolkit;

  const Loaded& loaded() const { return load->process.loaded[index]; }
  const Library& library() const { return *loaded().library; }
  bool is_nvidias() const;
  bool is_torchs() const;
  bool comes_with_torch() const;  // It is PyTorch's own, or PyTorch needs it.
};

struct Damaged {
  File file;
  std::string problem;
};

class Install {
 public:
  // The whole environment if no path is named. `python` may be empty.
  Install(Python python, const std::vector<std::string>& paths);
  Install(const Install&) = delete;

  std::string label_of(const Library& library) const;
  bool has_torch() const { return !python.torch.folder.empty(); }

  Python python;
  bool is_whole_environment = false;
  std::vector<File> files;  // All shared libraries in the packages, whatever they are for.
  std::deque<Load> loads;
  std::vector<Part> parts;
  std::vector<Damaged> damaged;
  std::vector<File> for_other_pythons;  // Extension modules with no build for this one beside them.
  std::vector<Unchecked> unchecked;
  // Opening one more file changes nothing that a check can see.
  mutable Libraries libraries;
  mutable std::optional<Loader> loader;

 private:
  std::vector<File> find_files(const std::vector<std::string>& paths);
  bool is_wanted(const File& file);
  Process import_torch();
  void choose_loads(const std::vector<File>& candidates, const Process& base);
  void add_parts(const Load& load);

  std::map<const Library*, const File*> owners_;
  std::set<const Library*> covered_;
};

// Whether a named file can be judged only within a Python environment.
bool needs_environment(const std::vector<std::string>& paths);

}  // namespace cuwhy::doctor
