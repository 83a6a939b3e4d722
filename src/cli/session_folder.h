// The parent's side of a session: its folder, and the environment that leads a program to it.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cli/private_folder.h"
#include "core/session/options.h"

namespace cuwhy::cli {

using Variables = std::map<std::string, std::string>;

std::filesystem::path installed_libraries();

class SessionFolder {
 public:
  // Makes a private folder in `parent`, or in the temporary folder if that is empty. Throws if it cannot.
  SessionFolder(const std::string& parent, const session::Options& options);

  const std::string& path() const { return folder_.path(); }

  // What to set for the program, with the user's own values kept behind ours. Throws if cuwhy's libraries are
  // missing.
  Variables variables(bool for_scan = false) const;
  // The same for a program that runs on its own GPUs, with the recorder.
  Variables recorder_variables(Variables settings) const;

 private:
  std::string libraries() const;

  PrivateFolder folder_;
};

}  // namespace cuwhy::cli
