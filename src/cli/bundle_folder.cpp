#include "cli/bundle_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/support/files.h"
#include "core/support/text.h"
#include "report/secrets.h"
#include "virtual_gpu/bundle/draft.h"
#include "virtual_gpu/bundle/manifest.h"

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

Result<BundleFile> save(const Finding& finding, const session::Options& options, const std::string& folder) {
  const BundleFile& draft = *finding.bundle;
  const std::string text = contents_of(draft.path + bundle::kManifestSuffix);
  const auto manifest =
      bundle::complete_manifest(text, CUWHY_VERSION, options, report::masked_finding(finding));
  if (!manifest) return manifest.error();
  const std::string stem = fmt::format("{}-{}", name_of(finding.code), file_name_for(finding));
  auto saved = bundle::write_file(folder, stem, *manifest, draft.path + bundle::kDataSuffix);
  if (!saved) return error("cannot write in `{}`: {}", folder, saved.error().message);
  saved->user_bytes = draft.user_bytes;
  return saved;
}

}  // namespace

std::string file_name_for(const Finding& finding) {
  constexpr size_t kLongestName = 60;
  std::string name = short_function_name(finding.kernel.empty() ? finding.operator_name : finding.kernel);
  name.resize(std::min(name.size(), kLongestName));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

std::string python_for_replay(const Finding& finding, const std::vector<std::string>& command) {
  if (!finding.kernel.empty() || command.empty()) return "";
  const std::string& program = command.front();
  const bool is_default = program == "python" || program == "python3";
  return file_name_of(program).starts_with("python") && !is_default ? program : "";
}

Result<> prepare_bundle_folder(const std::string& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) return error("--bundle: cannot make the folder `{}`: {}", folder, failure.message());
  std::string probe = folder + "/.probe-XXXXXX";
  const int file = mkstemp(probe.data());
  if (file < 0) return error("--bundle: cannot write in `{}`: {}", folder, std::strerror(errno));
  close(file);
  unlink(probe.c_str());
  return {};
}

void ask_for_drafts(const std::string& session_folder) {
  fs::create_directory(fs::path(session_folder) / bundle::kDraftsFolder);
}

void save_bundles(report::Report& report, const std::string& session_folder, const std::string& folder) {
  if (folder.empty()) {
    // Another host's journals may name its drafts.
    for (Finding& finding : report.findings) finding.bundle.reset();
    return;
  }
  std::string whole_path = fs::absolute(folder);
  if (whole_path.ends_with('/')) whole_path.pop_back();
  const auto says_why = [](const std::string& note) { return note.starts_with(bundle::kNotSaved); };
  for (Finding& finding : report.findings) {
    if (finding.severity != Severity::Error || std::ranges::any_of(finding.notes, says_why)) continue;
    Result<BundleFile> saved =
        error("there are bundles only for faults in kernels and for broken preconditions");
    if (finding.bundle) {
      saved = finding.bundle->path.starts_with(session_folder)
                  ? save(finding, report.options, whole_path)
                  : error("the host that met this fault first saves it, if it was given --bundle");
    }
    if (saved) saved->python = python_for_replay(finding, report.program.command);
    finding.bundle = saved ? std::optional(*saved) : std::nullopt;
    if (!saved) finding.notes.push_back(bundle::kNotSaved + saved.error().message);
  }
}

}  // namespace cuwhy::cli
