// The report for scripts. schema/report.schema.json describes it, and must change with it.
#include "core/finding/json.h"

#include <nlohmann/json.hpp>

#include "report/report.h"
#include "report/secrets.h"
#include "report/user_line.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

Json program_json(const Program& program) {
  Json json = {{"command", program.command}, {"exit_status", program.exit_status}};
  if (program.signal != 0) json["signal"] = program.signal;
  if (program.interrupted) json["interrupted"] = true;
  if (!program.start_error.empty()) json["start_error"] = program.start_error;
  return json;
}

Json options_json(const session::Options& options) {
  Json json = {{"ops", session::kOpsNames.at(static_cast<size_t>(options.ops))},
               {"gpus", options.gpus},
               {"gpu_memory", std::to_string(options.gpu_memory)},
               {"gpu_arch", arch_text(options.gpu_arch)},
               {"step_limit", std::to_string(options.step_limit)}};
  if (options.multiprocessors != 0) json["multiprocessors"] = options.multiprocessors;
  if (options.scan != session::Scan::None)
    json["scan"] = session::kScanNames.at(static_cast<size_t>(options.scan));
  if (options.like_hardware) json["like_hardware"] = true;
  if (options.recorded) {
    json["recorded"] = true;
    json.erase("ops");
    json.erase("step_limit");
  }
  return json;
}

Json coverage_json(const Report& report) {
  using enum session::Counter;
  const session::Counters& counters = report.coverage;
  return {{"launches", counters[Launches]},
          {"host_operators", counters[HostOperators]},
          {"library_calls", counters[LibraryCalls]},
          {"allocations", counters[Allocations]},
          {"copies", counters[Copies]},
          {"runtime_calls", counters[RuntimeCalls]},
          {"processes", report.processes}};
}

Json peak_json(const PeakMemory& peak) {
  Json json = {{"gpu", peak.gpu},
               {"bytes", std::to_string(peak.bytes)},
               {"weights", std::to_string(peak.weights)},
               {"gradients", std::to_string(peak.gradients)},
               {"optimizer_state", std::to_string(peak.optimizer_state)},
               {"activations", std::to_string(peak.activations())}};
  if (peak.rank) json["rank"] = *peak.rank;
  if (!peak.samples.empty()) json["samples"] = peak.samples;
  return json;
}

Json finding_json(const Finding& finding) {
  Json json = finding;
  if (!finding.device_stack.empty()) {
    json["device_location"] = kernel_line(finding).value_or(finding.device_stack.front());
  }
  return json;
}

Json suppressed_json(const Suppression& suppression) {
  Json json = {{"count", suppression.count}, {"message", suppression.first_message}};
  if (!suppression.reason.empty()) json["reason"] = suppression.reason;
  if (!suppression.file.empty()) json["file"] = suppression.file;
  return json;
}

Json labels_json(const LabelSummary& summary) {
  Json json = {{"name", summary.name}, {"format", summary.format}, {"files", summary.files}};
  if (summary.classes) json["classes"] = *summary.classes;
  if (summary.ignore) json["ignore"] = *summary.ignore;
  if (summary.reduce_zero_label) json["reduce_zero_label"] = true;
  json["histogram"] = Json::array();
  for (const LabelCount& row : summary.histogram) {
    Json entry = {
        {"value", row.value}, {"fit", name_of(row.fit)}, {"count", row.count}, {"files", row.files}};
    if (!row.label.empty()) entry["label"] = row.label;
    if (!row.name.empty()) entry["name"] = row.name;
    json["histogram"].push_back(std::move(entry));
  }
  if (summary.others > 0) json["others"] = summary.others;
  return json;
}

Json failure_json(const Failure& failure) {
  Json json = {{"message", failure.message}};
  if (failure.location) json["location"] = *failure.location;
  if (failure.rank) json["rank"] = *failure.rank;
  if (!failure.host.empty()) json["host"] = failure.host;
  if (!failure.disconnected_ranks.empty()) json["disconnected_ranks"] = failure.disconnected_ranks;
  return json;
}

}  // namespace

std::string render_json(const Report& report) {
  Json json = {{"schema", 1}, {"version", CUWHY_VERSION}, {"verdict", name_of(report.verdict())}};
  if (report.verdict() == Verdict::Incomplete) json["why_incomplete"] = why_incomplete(report);
  if (const auto& inspection = report.inspection) {
    json["command"] = inspection->command;
    for (const auto& [name, version] : inspection->versions) json["versions"][name] = version;
    if (!inspection->traceback.empty()) json["traceback"] = inspection->traceback;
    if (!inspection->next_command.empty()) json["next_command"] = inspection->next_command;
    for (const LabelSummary& summary : inspection->labels) json["labels"].push_back(labels_json(summary));
  } else {
    json["program"] = program_json(report.program);
    const bool unchecked = report.options.recorded || report.options.like_hardware;
    json["checks"] = unchecked ? std::vector<std::string>{} : report.options.checks.names();
    json["options"] = options_json(report.options);
    json["coverage"] = coverage_json(report);
  }
  if (const auto& scan = report.scan) {
    json["coverage"].update({{"batches", scan->batches}, {"batches_run", scan->batches_run}});
    json["peak_memory"] = Json::array();
    for (const PeakMemory& peak : scan->peaks) json["peak_memory"].push_back(peak_json(peak));
  }
  json["findings"] = Json::array();
  for (const Finding& finding : report.findings) json["findings"].push_back(finding_json(finding));
  json["unchecked"] = report.unchecked;
  for (const Suppression& each : report.suppressed) json["suppressed"].push_back(suppressed_json(each));
  if (!report.bad_endings.empty()) json["bad_endings"] = report.bad_endings;
  if (report.failure) json["failure"] = failure_json(*report.failure);
  return json_text(masked_json(std::move(json)), 2) + '\n';
}

}  // namespace cuwhy::report
