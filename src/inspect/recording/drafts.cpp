#include "inspect/recording/drafts.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "core/session/folder.h"
#include "core/support/files.h"
#include "inspect/recording/generator_states.h"

namespace cuwhy::recorder {
namespace {

Json parse(std::string_view text) { return Json::parse(text, nullptr, false); }

// A list has its batch's key, the files, the time and the process. Another data set may have the same key.
bool is_list_for(const Json& list, const Json& batch) {
  if (!list.is_array() || list.size() != 4 || list[0] != batch.at("key")) return false;
  const Json& pids = batch.at("pids");
  return batch.at("since") <= list[2] && list[2] <= batch.at("until") &&
         std::find(pids.begin(), pids.end(), list[3]) != pids.end();
}

std::string scratch_folder_of(const Snapshot& snapshot) {
  const std::string& stem = snapshot.stem();
  return fmt::format("{}/../{}", stem.substr(0, stem.rfind('/')), session::kScratchFolder);
}

// The DataLoader's workers leave a list for each of their latest batches. At a fault, the process may add
// a longer one, with the samples' rows.
Json files_read_for(const Snapshot& snapshot, const Json& batch) {
  const std::string folder =
      fmt::format("{}/batches-{}-{}", scratch_folder_of(snapshot), snapshot.host(), snapshot.pid());
  Json longest = Json::array();
  for (const std::string& path : files_in(folder, "")) {
    const Json list = parse(contents_of(path));
    if (is_list_for(list, batch) && list[1].size() > longest.size()) longest = list[1];
  }
  return longest;
}

std::string samples_text(const Json& batch) {
  constexpr size_t kMostShown = 16;
  const Json& samples = batch.at("samples");
  if (!samples.is_array()) return fmt::format("a batch of `{}`", batch.at("dataset").get<std::string>());
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(samples.size(), kMostShown); ++i) shown.push_back(json_text(samples[i]));
  if (samples.size() > kMostShown) shown.push_back(fmt::format("and {} more", samples.size() - kMostShown));
  return fmt::format("samples {} of `{}`", fmt::join(shown, ", "), batch.at("dataset").get<std::string>());
}

bool is_whole(const Json& batch, u64 size) {
  return std::ranges::all_of(batch.at("tensors"), [size](const Json& tensor) {
    const Json piece = tensor.value("contents", Json());
    return piece.is_object() && piece.at("offset").get<u64>() + piece.at("size").get<u64>() <= size;
  });
}

// That of the step, then the later ones in their order, which the program would have used next, then the
// earlier.
std::vector<KeptBatch> nearest_batches(const Snapshot& snapshot, u64 step, size_t most) {
  std::vector<KeptBatch> kept = snapshot.batches();
  std::ranges::sort(kept, {}, [step](const KeptBatch& batch) {
    return std::pair(batch.step < step, batch.step < step ? step - batch.step : batch.step);
  });
  kept.resize(std::min(kept.size(), most));
  return kept;
}

// Throws if one is damaged.
Json manifest_of(const Snapshot& snapshot, std::vector<KeptBatch> kept, u64 step, BatchDraft& draft) {
  Json manifest = {{"kind", "batch"}, {"step", step}, {"batches", Json::array()}};
  u64 end = 0;
  for (KeptBatch& each : kept) {
    Json batch = Json::parse(each.manifest);
    batch["step"] = each.step;
    batch["files"] = files_read_for(snapshot, batch);
    for (const char* member : {"key", "since", "until", "pids"}) batch.erase(member);
    spell_out_states(batch.at("generators"), each.data);
    batch["data"] = {{"offset", std::exchange(end, end + each.data.size())}, {"size", each.data.size()}};
    if (each.step == step) {
      draft.notes.push_back(fmt::format("step {} had loaded {}", each.step, samples_text(batch)));
      if (!is_whole(batch, each.data.size()))
        draft.notes.emplace_back("its larger tensors were not saved, so `--batch` loads them again");
    }
    manifest["batches"].push_back(std::move(batch));
    draft.data.push_back(std::move(each.data));
  }
  return manifest;
}

}  // namespace

std::optional<BatchDraft> draft_batches(const Snapshot& snapshot, u64 step, bool may_be_innocent) try {
  std::vector<KeptBatch> kept = nearest_batches(snapshot, step, kBatches);
  if (kept.empty() || step == 0) return std::nullopt;
  BatchDraft draft;
  if (kept.front().step != step) {
    draft.notes.push_back(fmt::format("the batch of step {} is gone: the host had run ahead to step {}", step,
                                      snapshot.ring().step));
    return draft;
  }
  Json manifest = manifest_of(snapshot, std::move(kept), step, draft);
  if (may_be_innocent) manifest["may_be_innocent"] = true;
  draft.manifest = json_text(manifest);
  return draft;
} catch (const Json::exception&) {
  return BatchDraft{.notes = {"the batches that were kept are damaged"}};
}

BatchDraft draft_broken_rule(const Snapshot& snapshot, const Verdict& verdict) {
  const BrokenRule& rule = *verdict.rule;
  BatchDraft draft;
  Json manifest = {{"batches", Json::array()}};
  try {
    manifest =
        manifest_of(snapshot, nearest_batches(snapshot, verdict.step, ~size_t{0}), verdict.step, draft);
  } catch (const Json::exception&) {
    draft = {};
  }
  std::string values = contents_of(snapshot.stem() + kValuesSuffix);
  const bool has_values = !values.empty();
  if (!has_values) values.assign(reinterpret_cast<const char*>(rule.nearby.data()), sizeof rule.nearby);
  u64 offset = 0;
  for (const std::string& data : draft.data) offset += data.size();
  manifest["broken_rule"] = {{"description", parse(snapshot.text(rule.description))},
                             {"operator", verdict.finding.operator_name},
                             {"token_files", scratch_folder_of(snapshot) + "/token-files"},
                             {"first", rule.first},
                             {"count", rule.count},
                             {"is_from_batch", rule.is_from_batch},
                             {"first_saved", has_values ? rule.first_saved : rule.first_nearby},
                             {"data", {{"offset", offset}, {"size", values.size()}}}};
  draft.data.push_back(std::move(values));
  draft.manifest = json_text(manifest);
  return draft;
}

u64 step_with_sample(const Snapshot& snapshot, const std::string& sample, u64 step) {
  for (const KeptBatch& kept : nearest_batches(snapshot, step, ~size_t{0})) {
    const Json batch = parse(kept.manifest);
    if (!batch.is_object() || !batch.contains("samples")) continue;
    if (batch.contains("places")) {
      const u64 place = std::strtoull(sample.c_str(), nullptr, 10);
      if (!sample.empty() && batch["places"][0] <= place && place < batch["places"][1]) return kept.step;
    }
    for (const Json& each : batch["samples"]) {
      if ((each.is_string() ? each.get<std::string>() : json_text(each)) == sample) return kept.step;
    }
  }
  return step;
}

std::optional<Result<CaptureDraft>> draft_capture(const Snapshot& snapshot) try {
  const std::string stem = snapshot.stem() + kCaptureSuffix;
  const std::string text = contents_of(stem + ".json");
  if (text.empty()) {
    const std::string refusal = contents_of(snapshot.stem() + kRefusalSuffix);
    return refusal.empty() ? std::nullopt : std::optional(Result<CaptureDraft>(Error{refusal}));
  }
  const Json manifest = Json::parse(text);
  const Json& captured = manifest.at("captured");
  struct stat data {};
  stat((stem + ".data").c_str(), &data);
  Finding finding{.code = Code::GpuFault, .severity = Severity::Note};
  finding.bundle = BundleFile{.path = stem, .user_bytes = static_cast<u64>(data.st_size)};
  std::string title;
  if (manifest.contains("launch")) {
    const Place place = snapshot.place(captured.at("site"));
    place_at(finding, place);
    title = title_of(place);
    finding.bundle->user_bytes -= manifest["launch"].at("ptx").at("size").get<u64>();
  } else {
    finding.operator_name = manifest.at("operator").at("name");
    finding.stack = captured.at("stack");
    finding.bundle->can_be_replayed = captured.at("has_rule");
    title = fmt::format("operator `{}`", finding.operator_name);
  }
  finding.message = fmt::format("the inputs of a call of {} were captured", title);
  if (const u64 step = captured.at("step"); step != 0) finding.message += fmt::format(", in step {}", step);
  return CaptureDraft{std::move(finding), manifest.contains("launch") ? "" : contents_of(stem + ".py")};
} catch (const Json::exception&) {
  return error("what was saved is damaged");
}

}  // namespace cuwhy::recorder
