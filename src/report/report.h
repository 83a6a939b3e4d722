// What a run came to, and the forms in which it is printed.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/finding/finding.h"
#include "core/session/folder.h"
#include "core/session/options.h"
#include "report/labels.h"
#include "report/suppression.h"

namespace cuwhy::report {

enum class Verdict : u8 { Clean, Incomplete, Findings };

struct Program {
  std::vector<std::string> command;
  int exit_status = 0;       // As a shell gives it.
  int signal = 0;            // That ended it, if one did.
  bool interrupted = false;  // It was told to stop, so failing says nothing about it.
  std::string start_error;   // Why it could not be started.
};

// Why a program that failed did so, as far as its processes said.
struct Failure {
  std::string message;
  std::optional<Location> location;
  std::optional<int> rank;
  std::string host;                     // Only for a job on several hosts.
  std::vector<int> disconnected_ranks;  // Those that failed next, of a broken connection.
  bool has_finding = false;             // One of the error findings is this failure.
};

// What a command that runs nothing looked at.
struct Inspection {
  std::string command;  // "triage", "doctor" or "data".
  std::string summary;  // Follows the count of findings: "in 1,204 masks".
  std::vector<std::pair<std::string, std::string>> versions;
  std::string traceback;  // Whether a log's traceback is "trusted", "doubtful" or "untrusted".
  std::vector<std::string> next_command;
  bool saw_unknown_failure = false;  // In a log.
  std::vector<LabelSummary> labels;
};

// What one GPU held at the most.
struct PeakMemory {
  int gpu = 0;
  std::optional<int> rank;
  u64 bytes = 0;
  u64 weights = 0;
  u64 gradients = 0;
  u64 optimizer_state = 0;
  std::vector<std::string> samples;  // Of the batch that was in use.

  u64 activations() const { return bytes - std::min(bytes, weights + gradients + optimizer_state); }
};

struct ScanSummary {
  u64 batches = 0;
  u64 batches_run = 0;
  std::vector<PeakMemory> peaks;  // The highest first.
  bool cut_an_evaluation = false;
  bool cut_a_training = false;
  std::vector<std::string> samples_in_use;  // Of a loop that was under way when its process ended.
};

struct Report {
  std::optional<Inspection> inspection;  // If so, only `findings` and `unchecked` apply besides.
  Program program;
  session::Options options;
  session::Counters coverage;
  u64 processes = 0;  // That used CUDA.
  std::vector<Finding> findings;
  std::vector<Unchecked> unchecked;
  std::vector<Suppression> suppressed;  // Those that matched.
  std::optional<Failure> failure;
  std::vector<std::string> bad_endings;  // Of processes, where the program's own status does not tell.
  std::optional<ScanSummary> scan;
  bool suggests_scan = false;  // The run was too slow, or may have been too large for this machine.
  u64 skipped_tests = 0;
  u64 work_outside_tests = 0;  // Of a suite that skipped tests.
  bool quotes_source = true;   // Not where a bundle names the files: it could name any of this machine's.

  u64 count(Severity severity) const;
  bool left_work_undone() const;
  bool did_work() const;
  Verdict verdict() const;
};

std::string_view name_of(Verdict verdict);

// In one sentence.
std::string why_incomplete(const Report& report);

class Page;

void print_report(Page& page, const Report& report);

std::string render_text(const Report& report, bool colour);
std::string render_json(const Report& report);
std::string render_markdown(const Report& report);
std::string render_html(const Report& report);

}  // namespace cuwhy::report
