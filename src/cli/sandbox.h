// What keeps a scanned job from harming anything: a view of the file system whose changes are thrown away,
// and no network. Both are Linux namespaces, so they hold whichever library writes or connects.
#pragma once

#include <string>
#include <vector>

#include "cli/private_folder.h"

namespace cuwhy::cli {

class Sandbox {
 public:
  // `session` alone stays shared. `paths` are those that the job is likely to write below.
  Sandbox(const std::string& session, std::vector<std::string> paths, bool has_network);

  // Moves this process in. It must have one thread. Throws, with the reason.
  void enter() const;

 private:
  PrivateFolder layers_;
  std::string session_;
  std::vector<std::string> paths_;
  bool has_network_;
};

}  // namespace cuwhy::cli
