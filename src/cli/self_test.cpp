// Records the small programs of src/preload/exercises, whose faults are known, and compares the findings.
#include "cli/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "cli/record.h"
#include "cli/session_folder.h"
#include "cli/terminal.h"
#include "core/ring/ring.h"

namespace cuwhy::cli {
namespace {

using namespace std::chrono_literals;

// An exercise ends itself after ten seconds.
constexpr auto kLatestStart = 45s;
constexpr int kNoGpu = 3;

struct Trial {
  const char* mechanism;
  const char* exercise;
  const char* kernel;  // To blame. Null if nothing is wrong.
  const char* words;   // In the finding's message or notes.
  bool guard = false;
  bool exception_log = false;
};

constexpr auto kTrials = std::to_array<Trial>({
    {"a correct program runs as it would, with all of them on", "correct", nullptr, "", true, true},
    {"markers name the launch", "launch", "culprit", "launch 2 of"},
    {"markers outlive a killed process", "killed", "wait_for_ever", "had not finished"},
    {"markers name the kernel inside a graph", "graph", "culprit", "captured in a CUDA graph"},
    {"a rule's bad value reaches the host before the fault", "rule", "", "element 70000 of an argument"},
    {"a red zone shows a write of one element", "red-zone", "culprit", "wrote past the end", true},
    {"a guard page stops an overrun", "guard-page", "culprit", "most likely past the end", true},
    {"a use after free faults", "freed", "culprit", "had been freed", true},
    {"the driver's log names a kernel that no marker does", "graph", "culprit", "the driver's log has", false,
     true},
});

bool says(const Finding& finding, std::string_view words) {
  const auto has_them = [&](const std::string& text) { return text.find(words) != std::string::npos; };
  return has_them(finding.message) || std::ranges::any_of(finding.notes, has_them);
}

// Empty if it works.
std::string shortfall(const Trial& trial, const report::Report& report) {
  const Finding* found = report.findings.empty() ? nullptr : &report.findings.front();
  const bool is_right = trial.kernel == nullptr
                            ? found == nullptr && report.program.exit_status == 0 && report.unchecked.empty()
                            : found != nullptr && found->kernel == trial.kernel && says(*found, trial.words);
  if (is_right) return "";
  if (!report.unchecked.empty())
    return fmt::format("{}: {}", report.unchecked[0].name, report.unchecked[0].reason);
  if (found != nullptr) return "the finding was: " + found->message;
  return fmt::format("nothing was found, and the exercise ended with status {}", report.program.exit_status);
}

void tell(const std::string& line) { print_to_stderr(line + '\n'); }

}  // namespace

int self_test() {
  tell(
      "cuwhy: this test makes the first visible GPU fault on purpose, several times. The kernel's log will "
      "show\n"
      "Xid 13, 31 or 43. Other processes on that GPU are not harmed, unless they share it through MPS.");
  const auto start = std::chrono::steady_clock::now();
  size_t working = 0;
  bool has_xids = false;
  for (const Trial& trial : kTrials) {
    std::string problem = "there was no time left to try it";
    if (std::chrono::steady_clock::now() - start < kLatestStart) {
      const report::Report report =
          record_job({.command = {installed_libraries() / "cuwhy_exercises", trial.exercise},
                      .guard = trial.guard,
                      .exception_log = trial.exception_log,
                      .without = {trial.exception_log && !trial.guard ? recorder::kGraphMarkers : ""}});
      if (report.program.interrupted) return report.program.exit_status;
      if (!report.program.start_error.empty() || report.program.exit_status == kNoGpu) {
        complain(report.program.start_error.empty() ? "there is no usable GPU, so nothing was tried"
                                                    : report.program.start_error);
        return 1;
      }
      problem = shortfall(trial, report);
      has_xids |= !report.findings.empty() && says(report.findings[0], "reported Xid");
    }
    working += problem.empty() ? 1 : 0;
    tell(problem.empty() ? fmt::format("ok      {}", trial.mechanism)
                         : fmt::format("FAILED  {}: {}", trial.mechanism, problem));
  }
  // Containers often hide them, and a recording is of use without.
  tell(has_xids ? "ok      NVML reports the faults' Xids"
                : "absent  NVML reported no Xid, so findings will have none");
  tell(fmt::format("cuwhy: {} of {} work", working, kTrials.size()));
  return working == kTrials.size() ? 0 : 1;
}

}  // namespace cuwhy::cli
