// Where the `cuwhy run` of each host of one job leaves its journals for the others.
//
//   FOLDER/job-N/HOST-PID.running    touched every few seconds while that host's command runs
//   FOLDER/job-N/HOST-PID/journals/   its journals, once the command has ended
#pragma once

#include <string>
#include <vector>

#include "report/journals.h"

namespace cuwhy::cli {

class Meeting {
 public:
  // Joins the job that is running in `folder`, or begins the next. Throws if the folder cannot be used.
  explicit Meeting(const std::string& folder);

  void keep_alive() const;
  void hand_in(const std::string& session_folder) const;
  bool others_running() const;

  // Those of the other hosts, and an entry for each host that has not handed in.
  std::vector<report::Journal> others_journals() const;

 private:
  std::string job_folder_;
  std::string own_stem_;
};

}  // namespace cuwhy::cli
