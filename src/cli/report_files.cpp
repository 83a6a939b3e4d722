#include "cli/report_files.h"

#include <strings.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "report/signature.h"

namespace cuwhy::cli {
namespace {

using Renderer = std::string (*)(const report::Report&);

Result<Renderer> renderer_for(const std::string& path) {
  const std::string suffix = path.substr(std::min(path.rfind('.'), path.size()));
  if (strcasecmp(suffix.c_str(), ".json") == 0) return report::render_json;
  if (strcasecmp(suffix.c_str(), ".md") == 0) return report::render_markdown;
  if (strcasecmp(suffix.c_str(), ".html") == 0) return report::render_html;
  return error("--report: the name `{}` must end in .json, .md or .html, which picks the format", path);
}

Result<> about(const std::string& path, const Result<>& result) {
  return result ? result : error("cannot write the report `{}`: {}", path, result.error().message);
}

// Leaves nothing at the path that could pass for this run's report.
Result<> make_room(const std::string& path) {
  const OutputFile file(path);
  if (Result<> writable = file.check_writable(); !writable || !file.has_contents()) return writable;
  if (!report::is_report_or_gone(path))
    return error("that file is not a cuwhy report, so it is left as it is; name another, or remove it");
  return file.discard();
}

Result<> claim(const std::string& path, const Inputs& inputs) {
  if (const auto renderer = renderer_for(path); !renderer) return renderer.error();
  if (const auto input = inputs.that_has(path))
    return about(path, error("that file is {}, so it is left as it is; name another", *input));
  return about(path, make_room(path));
}

Result<> write_report(const std::string& path, const report::Report& report) {
  const std::string text = (*renderer_for(path))(report);
  // The program may have written the file meanwhile.
  const Result<> room = make_room(path);
  return about(path, room ? OutputFile(path).write(text) : room);
}

bool write_reports(const report::Report& report, const std::vector<std::string>& paths) {
  bool all_written = true;
  for (const std::string& path : paths) {
    if (const Result<> written = write_report(path, report); !written) {
      complain(written.error().message);
      all_written = false;
    }
  }
  return all_written;
}

}  // namespace

Result<> claim_reports(const std::vector<std::string>& paths, const Inputs& inputs) {
  Result<> first_refusal;
  for (const std::string& path : paths) {
    const Result<> claimed = claim(path, inputs);
    if (first_refusal) first_refusal = claimed;
  }
  return first_refusal;
}

int conclude(const report::Report& report, const std::vector<std::string>& paths, bool require_clean) {
  print_to_stderr(report::render_text(report, wants_colour()));
  const bool all_written = write_reports(report, paths);
  if (report.verdict() == report::Verdict::Findings) return kFoundError;
  if (require_clean && report.verdict() != report::Verdict::Clean && report.program.exit_status == 0)
    return kCouldNotRun;
  return report.left_work_undone() || !all_written ? kCouldNotRun : report.program.exit_status;
}

int conclude_inspection(const report::Report& report, const std::vector<std::string>& paths) {
  print_to_stderr(report::render_text(report, wants_colour()));
  const bool all_written = write_reports(report, paths);
  if (report.verdict() == report::Verdict::Findings) return kInspectionFoundError;
  return report.left_work_undone() || !all_written ? kBadUsage : 0;
}

}  // namespace cuwhy::cli
