#include "cli/recorded_bundles.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "cli/bundle_folder.h"
#include "cli/python_replay.h"
#include "core/support/environment.h"
#include "core/support/files.h"
#include "core/support/memory_file.h"
#include "core/support/text.h"
#include "report/secrets.h"
#include "report/words.h"
#include "virtual_gpu/bundle/draft.h"
#include "virtual_gpu/bundle/manifest.h"

namespace cuwhy::cli {
namespace {

constexpr const char* kDefaultFolder = "cuwhy-bundles";

// The name has the bundle's checksum, so a file that is there is from the same capture, and may have been
// edited.
bool write_unless_present(const std::string& path, const std::string& contents) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) {
    // In a folder that others may write in, it could be anyone's script.
    struct stat status {};
    return errno == EEXIST && lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
  }
  if (write_and_close(file, {&contents, 1})) return true;
  unlink(path.c_str());
  return false;
}

// A leading dash would make it an option.
std::string as_argument(const std::string& path) {
  const std::string shown = report::short_path(path);
  return shown.starts_with('-') ? "./" + shown : shown;
}

Evidence first_evidence(const Finding& finding) {
  const bool has_none = finding.causes.empty() || finding.causes.front().evidence.empty();
  return has_none ? Evidence{} : finding.causes.front().evidence.front();
}

bool was_traced_to_a_batch(const Finding& finding) {
  const Evidence found = first_evidence(finding);
  return !found.sample.empty() || found.tensor.substr(0, found.tensor.find_first_of("[.")) == "batch";
}

}  // namespace

u64 explain_broken_rule(Finding& finding, const recorder::Snapshot& snapshot,
                        const recorder::Verdict& verdict) {
  const recorder::BatchDraft draft = recorder::draft_broken_rule(snapshot, verdict);
  bundle::Contents contents{draft.manifest};
  for (const std::string& data : draft.data)
    contents.data.insert(contents.data.end(), data.begin(), data.end());
  Result<report::Report> worded;
  try {
    worded = replay_in_python(std::move(contents), {}, std::string(snapshot.text(snapshot.ring().python)),
                              "cuwhy.bundles.broken_rule");
  } catch (const std::exception& failure) {
    worded = Error{failure.what()};
  }
  if (!worded || worded->findings.empty()) {
    finding.notes.push_back(
        fmt::format("element {} of an argument broke its rule, which could not be put in words{}",
                    verdict.rule->first, worded ? "" : ": " + worded.error().message));
    return verdict.step;
  }
  const Finding& found = worded->findings.front();
  std::vector<std::string> notes = found.notes;
  if (!finding.error.empty()) {
    notes.push_back("on the GPU, " + finding.message);
  } else if (snapshot.ring().exited || snapshot.ring().fault.error != 0) {
    notes.emplace_back("the GPU let it pass, so it may have spoiled results or other tensors");
  } else {
    notes.emplace_back("the process ended abruptly, before CUDA had told it of any error");
  }
  finding.notes.insert(finding.notes.begin(), notes.begin(), notes.end());
  finding.code = found.code;
  finding.message = found.message;
  finding.operator_name = found.operator_name;
  finding.causes = found.causes;
  finding.help = found.help;
  return recorder::step_with_sample(snapshot, found.causes.at(0).evidence.at(0).sample, verdict.step);
}

bool has_value_in_a_batch(const recorder::Snapshot& snapshot, const recorder::Verdict& verdict) {
  Finding finding = verdict.finding;
  explain_broken_rule(finding, snapshot, verdict);
  return was_traced_to_a_batch(finding);
}

std::string RecordedBundles::with_command(std::string_view purpose, std::vector<std::string> words) const {
  words.emplace_back("--");
  words.insert(words.end(), request_.command.begin(), request_.command.end());
  const std::string filling_in = report::filling_in_text(words);
  return fmt::format("{}{}:\n{}", purpose, filling_in.empty() ? "" : " (" + filling_in + ')',
                     report::command_text(words));
}

// The job may have taken hours, so a folder that fails is not the last resort.
void RecordedBundles::save(Finding& finding, std::string_view name, std::string_view draft,
                           const std::string& data_path, u64 user_bytes,
                           const session::Options& machine) const {
  const auto manifest =
      bundle::complete_manifest(draft, CUWHY_VERSION, machine, report::masked_finding(finding));
  if (!manifest) return finding.notes.push_back(bundle::kNotSaved + manifest.error().message);
  const std::string chosen = request_.bundle_folder.empty() ? kDefaultFolder : request_.bundle_folder;
  const std::string temporary = environment_variable("TMPDIR");
  std::string first_failure;
  for (const std::string& folder :
       {chosen, temporary.empty() ? "/tmp" : temporary, std::string("/var/tmp")}) {
    mkdir(folder.c_str(), 0777);
    const std::string whole = real_path(folder);
    auto saved = bundle::write_file(whole.empty() ? folder : whole, name, *manifest, data_path);
    if (saved) {
      saved->user_bytes = user_bytes;
      finding.bundle = *saved;
      if (!first_failure.empty())
        finding.notes.push_back(fmt::format("the bundle is in `{}`: {}", folder, first_failure));
      return;
    }
    if (first_failure.empty())
      first_failure = fmt::format("cannot write in `{}`: {}", folder, saved.error().message);
  }
  finding.notes.push_back(bundle::kNotSaved + first_failure);
}

void RecordedBundles::advise_next_recording(Finding& finding, const recorder::Verdict& verdict,
                                            u64 step) const {
  // What was on stays on, or the next run would lose this verdict and advise this one again.
  const auto recording_with = [](bool guard, bool exception_log) {
    std::vector<std::string> words = {"cuwhy", "record"};
    if (guard) words.emplace_back("--guard");
    if (exception_log) words.emplace_back("--exception-log");
    return words;
  };
  if (verdict.hides_kernel && !request_.exception_log)
    finding.help.push_back(
        with_command("to have the driver name the kernel", recording_with(request_.guard, true)));
  if (finding.error == "cudaErrorIllegalAddress" && !request_.guard) {
    finding.help.push_back(
        with_command("if this is only the victim of an earlier overrun, find that on the GPU",
                     recording_with(true, request_.exception_log)));
  }
  const std::string name =
      finding.operator_name.empty() ? short_function_name(finding.kernel) : finding.operator_name;
  // Calls in a graph are not captured, nor a library's own kernels.
  if (name.empty() || !request_.capture.empty() || verdict.is_in_graph ||
      (verdict.hides_kernel && finding.operator_name.empty()))
    return;
  std::vector<std::string> words = {"cuwhy", "record", "--capture", name};
  // It knows where each allocation ends.
  if (request_.guard) words.emplace_back("--guard");
  if (step > 1) words.insert(words.end(), {"--from-step", std::to_string(step)});
  finding.help.push_back(
      with_command("if that is clean or too slow, save this call's inputs on the GPU", words));
}

void RecordedBundles::save_batches(Finding& finding, const recorder::Snapshot& snapshot,
                                   const recorder::Verdict& verdict, u64 step,
                                   const session::Options& machine) const {
  const bool is_fault = finding.severity == Severity::Error;
  // A program may mix its loader's batches anew, or keep their samples for later.
  const bool may_be_innocent = !was_traced_to_a_batch(finding) &&
                               (verdict.rule != nullptr || snapshot.ring().latest_copied_step < step);
  const auto draft = recorder::draft_batches(snapshot, step, may_be_innocent);
  if (draft) finding.notes.insert(finding.notes.end(), draft->notes.begin(), draft->notes.end());
  if (draft && !draft->manifest.empty()) {
    u64 bytes = 0;
    for (const std::string& data : draft->data) bytes += data.size();
    save(finding, fmt::format("batch-step-{}", step), draft->manifest, MemoryFile(draft->data).path(), bytes,
         machine);
  }
  if (finding.bundle) {
    finding.bundle->can_be_replayed = false;
    finding.help.push_back(
        with_command("to feed that batch to the program on a checked virtual GPU, on any machine",
                     {"cuwhy", "run", "--batch", as_argument(finding.bundle->path)}));
  } else if (is_fault && (verdict.rule == nullptr || first_evidence(finding).files.empty())) {
    std::vector<std::string> words = {"cuwhy", "run"};
    if (machine.gpus > 1) words.insert(words.end(), {"--gpus", std::to_string(machine.gpus)});
    finding.help.push_back(with_command(
        verdict.rule != nullptr ? "to follow the value back to the line that made it, on any machine"
                                : "to run the program on a checked virtual GPU, on any machine",
        words));
  }
  if (is_fault && finding.causes.empty()) advise_next_recording(finding, verdict, step);
}

void RecordedBundles::save_capture(Finding& finding, const recorder::Snapshot& snapshot,
                                   const std::vector<recorder::Verdict>& verdicts,
                                   const session::Options& machine) const {
  const auto captured = recorder::draft_capture(snapshot);
  if (!captured || !*captured) return;
  // If the GPU then failed in this very call, a clean replay says something.
  for (const recorder::Verdict& verdict : verdicts) {
    const Finding& fault = verdict.finding;
    const Finding& call = (*captured)->finding;
    const auto same_line = [](const Frame& a, const Frame& b) {
      return std::tie(a.location.file, a.location.line, a.offset) ==
             std::tie(b.location.file, b.location.line, b.offset);
    };
    if (std::ranges::equal(fault.stack, call.stack, same_line) &&
        (call.kernel.empty() || call.kernel == fault.kernel))
      finding.error = fault.error;
  }
  const BundleFile& draft = *(*captured)->finding.bundle;
  const std::string data_path = draft.path + bundle::kDataSuffix;
  save(finding, "capture-" + file_name_for(finding), contents_of(draft.path + bundle::kManifestSuffix),
       data_path, draft.user_bytes, machine);
  if (!finding.bundle || (*captured)->script.empty()) return;
  finding.bundle->can_be_replayed = draft.can_be_replayed;
  finding.bundle->python = python_for_replay(finding, request_.command);

  const std::string stem = finding.bundle->path.substr(0, finding.bundle->path.rfind('.'));
  if (write_unless_present(stem + ".bin", contents_of(data_path)) &&
      write_unless_present(stem + ".py", (*captured)->script)) {
    finding.help.push_back(
        "to repeat the call on a GPU, as it was, without benchmark mode, and without cuDNN:\n" +
        report::command_text({"python", as_argument(stem + ".py")}));
  } else {
    finding.notes.push_back(fmt::format("no script was saved: {}", std::strerror(errno)));
  }
}

}  // namespace cuwhy::cli
