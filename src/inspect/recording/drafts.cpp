#include "inspect/recording/drafts.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "core/session/folder.h"
#include "core/support/files.h"

namespace cuwhy::recorder {
namespace {

Json parse(std::string_view text) { return Json::parse(text, nullptr, false); }

// The DataLoader's workers leave a list for each of their latest batches.
Json files_read_for(const Snapshot& snapshot, const Json& key) {
  const std::string& stem = snapshot.stem();
  const std::string folder = fmt::format("{}/../{}/batches-{}-{}", stem.substr(0, stem.rfind('/')),
                                         session::kScratchFolder, snapshot.host(), snapshot.pid());
  for (const std::string& path : files_in(folder, "")) {
    const Json list = parse(contents_of(path));
    if (list.is_array() && list.size() >= 2 && list[0] == key) return list[1];
  }
  return Json::array();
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

}  // namespace

std::optional<BatchDraft> draft_batches(const Snapshot& snapshot, const Verdict& verdict) try {
  std::vector<KeptBatch> kept = snapshot.batches();
  if (kept.empty() || verdict.step == 0) return std::nullopt;
  std::stable_partition(kept.begin(), kept.end(),
                        [&](const KeptBatch& batch) { return batch.step == verdict.step; });
  BatchDraft draft;
  Json manifest = {{"kind", "batch"}, {"step", verdict.step}, {"batches", Json::array()}};
  u64 end = 0;
  for (KeptBatch& each : kept) {
    Json batch = Json::parse(each.manifest);
    batch["step"] = each.step;
    batch["files"] = files_read_for(snapshot, batch.at("key"));
    batch.erase("key");
    batch["data"] = {{"offset", std::exchange(end, end + each.data.size())}, {"size", each.data.size()}};
    if (each.step == verdict.step) {
      draft.notes.push_back(fmt::format("step {} had loaded {}", each.step, samples_text(batch)));
      if (!is_whole(batch, each.data.size()))
        draft.notes.emplace_back("its larger tensors were not saved, so `--batch` loads them again");
    }
    manifest["batches"].push_back(std::move(batch));
    draft.data.push_back(std::move(each.data));
  }
  if (kept.front().step != verdict.step) {
    draft.notes.push_back(fmt::format("the batch of step {} is gone: the host had run ahead to step {}",
                                      verdict.step, snapshot.ring().step));
  }
  if (verdict.launch != nullptr && verdict.launch->call != 0) {
    manifest["call"] = Json::parse(snapshot.text(verdict.launch->call));
    manifest["call"]["elements"] = verdict.launch->call_elements;
    draft.has_call = true;
  }
  draft.manifest = json_text(manifest);
  return draft;
} catch (const Json::exception&) {
  return BatchDraft{.notes = {"the batches that were kept are damaged"}};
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
    title = fmt::format("operator `{}`", finding.operator_name);
  }
  finding.message = fmt::format("the inputs of the last call of {} were captured", title);
  if (const u64 step = captured.at("step"); step != 0) finding.message += fmt::format(", in step {}", step);
  return CaptureDraft{std::move(finding), manifest.contains("launch") ? "" : contents_of(stem + ".py")};
} catch (const Json::exception&) {
  return error("what was saved is damaged");
}

}  // namespace cuwhy::recorder
