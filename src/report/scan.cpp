#include "report/scan.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

Json state_of(const std::string& session_folder, const Journal& process) {
  const std::string path = fmt::format("{}/{}/{}-{}{}", session_folder, session::kJournalsFolder,
                                       process.host, process.pid, session::kScanSuffix);
  const Json state = Json::parse(contents_of(path), nullptr, false);
  return state.is_object() ? state : Json::object();
}

PeakMemory read_peak(const Json& json, const Journal& process) {
  return {json.at("gpu"),     process.rank,         json.at("bytes"),
          json.at("weights"), json.at("gradients"), json.at("optimizer_state"),
          json.at("samples")};
}

// The first thing to try is what takes away enough by itself.
std::vector<std::string> advice_for(const PeakMemory& peak, u64 capacity, bool others_fit) {
  const u64 fixed = peak.bytes - peak.activations();
  if (others_fit) return {"other batches fit: cut or drop the largest samples, or make batches by size"};
  if (peak.weights > capacity)
    return {
        "the weights alone do not fit: load them in a narrower type, quantise them, or shard them over more "
        "GPUs"};
  if (fixed <= capacity / 10 * 9) {
    std::vector<std::string> help = {
        "the activations are too large: use a smaller batch with gradient accumulation, or activation "
        "checkpointing"};
    if (peak.activations() > fixed * 100)
      help.emplace_back(
          "check the shapes on this line: a broadcast may have made a result larger than meant");
    return help;
  }
  if (peak.weights + peak.gradients + peak.optimizer_state / 4 <= capacity / 10 * 9)
    return {
        "a smaller batch is not enough: use an optimiser with less state, such as an 8-bit one, train fewer "
        "weights with LoRA, or shard with FSDP"};
  return {"a smaller batch is not enough: train fewer weights with LoRA, or shard over more GPUs with FSDP"};
}

Finding describe_overflow(const Json& json, const PeakMemory& peak, u64 capacity) {
  const bool is_growing = json.value("is_growing", false);
  const bool others_fit = json.at("others_fit") && !is_growing;
  Finding finding{.code = Code::OutOfMemory,
                  .message = fmt::format("the job needs {} on GPU {}, which has {}", byte_size(peak.bytes),
                                         peak.gpu, byte_size(capacity)),
                  .stack = json.at("stack"),
                  .help = advice_for(peak, capacity, others_fit)};
  Cause cause{.id = CauseId::OutOfMemory,
              .confidence = Confidence::Proved,
              .message = "at its peak it holds " + division_text(peak)};
  if (others_fit) {
    for (const Json& sample : json.at("largest_samples"))
      cause.evidence.push_back({.value = std::to_string(peak.bytes), .sample = sample});
    finding.notes.push_back(fmt::format("{} would not fit; the largest sample of each is named",
                                        counted(json.at("batches"), "batch")));
  }
  if (is_growing)
    finding.help = {
        "the loop keeps something of each batch on the GPU: move it to the CPU, or keep `loss.item()`"};
  if (cause.evidence.empty()) cause.evidence = {{.value = std::to_string(peak.bytes)}};
  if (json.at("is_guessed")) {
    finding.severity = Severity::Warning;
    cause.confidence = Confidence::Possible;
    finding.notes.emplace_back(
        "some of these sizes depend on the model's results, which a scan only guesses");
  }
  finding.causes = {cause};
  finding.help.emplace_back("if the real GPU has more memory, say so with --gpu-memory");
  return finding;
}

}  // namespace

std::string scan_progress(const std::string& session_folder) {
  constexpr u64 kWidth = 20;
  for (const Journal& process : read_tallies(session_folder)) {
    const Json reading = state_of(session_folder, process).value("reading", Json());
    if (!reading.is_object()) continue;
    const u64 samples = reading.value("samples", u64{0});
    const u64 total = reading.value("total", u64{0});
    if (samples == 0 || samples > total) return counted(samples, "sample");
    const u64 filled = kWidth * samples / total;
    const auto left = static_cast<u64>(reading.value("seconds", 0.0) * static_cast<double>(total - samples) /
                                       static_cast<double>(samples));
    return fmt::format("[{}{}] {} of {} samples, {}:{:02} left", std::string(filled, '#'),
                       std::string(kWidth - filled, '.'), samples, total, left / 60, left % 60);
  }
  return "";
}

ScanSummary conclude_scan(const std::string& session_folder, const session::Options& options,
                          std::vector<Journal>& journals) {
  ScanSummary summary;
  for (Journal& process : journals) {
    try {
      const Json state = state_of(session_folder, process);
      summary.batches += state.value("batches", u64{0});
      summary.batches_run += state.value("batches_run", u64{0});
      summary.cut_an_evaluation |= state.value("cut_an_evaluation", false);
      summary.cut_a_training |= state.value("cut_a_training", false);
      if (const Json in_use = state.value("in_use", Json()); in_use.is_array())
        in_use.get_to(summary.samples_in_use);
      for (const Json& json : state.value("peaks", Json::array())) {
        const PeakMemory& peak = summary.peaks.emplace_back(read_peak(json, process));
        if (!json.contains("overflow")) continue;
        process.entries.push_back({describe_overflow(json["overflow"], peak, options.gpu_memory), false,
                                   json["overflow"].at("time")});
      }
    } catch (const Json::exception&) {
      process.entries.push_back(
          {Unchecked{.name = "the peak memory", .reason = "what the process wrote of it is damaged"}});
    }
  }
  std::ranges::stable_sort(summary.peaks, std::ranges::greater{}, &PeakMemory::bytes);
  return summary;
}

std::string division_text(const PeakMemory& peak) {
  std::vector<std::string> parts;
  for (const auto& [bytes, name] :
       {std::pair(peak.weights, "weights"), std::pair(peak.gradients, "gradients"),
        std::pair(peak.optimizer_state, "optimiser state"),
        std::pair(peak.activations(), "activations and the rest")}) {
    if (bytes != 0) parts.push_back(fmt::format("{} of {}", byte_size(bytes), name));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace cuwhy::report
