#include "inspect/recording/gpu_events.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/knowledge/table.h"

namespace cuwhy::recorder {
namespace {

constexpr i64 kSecond = 1'000'000'000;
// An event that comes this near to a fault is taken to belong to it.
constexpr i64 kNear = 60 * kSecond;
constexpr const char* kHelp =
    "run the job on another GPU, and give this one's `nvidia-bug-report.sh` to whoever runs it";

struct Meaning {
  std::string text;
  bool is_failure = false;  // The GPU's own, whichever process met it.
};

Meaning meaning_of(const GpuEvent& event) {
  if (event.type == GpuEvent::Type::CorrectedEcc)
    return {"an ECC error that was corrected, which ends no program"};
  if (event.type == GpuEvent::Type::UncorrectedEcc) return {"an ECC error that could not be corrected", true};
  static const knowledge::Row messages = knowledge::read_file("messages");
  const std::string number = std::to_string(event.xid);
  for (const knowledge::Row& row : messages.rows("xid")) {
    if (std::ranges::count(row.texts("numbers"), number) > 0)
      return {fmt::format("Xid {} ({})", number, row.text("summary")), !row.text("because").empty()};
  }
  return {"Xid " + number};
}

struct Sighting {
  Meaning meaning;
  bool is_near = false;
};

// Each kind once.
std::vector<Sighting> sightings_on(const PciAddress& gpu, const GpuEvents& seen, i64 time) {
  std::map<std::pair<GpuEvent::Type, u64>, Sighting> kinds;
  for (const GpuEvent& event : seen.events) {
    if (event.gpu != gpu) continue;
    Sighting& sighting = kinds[{event.type, event.xid}];
    sighting = {meaning_of(event), sighting.is_near || std::abs(event.time - time) < kNear};
  }
  std::vector<Sighting> sightings;
  sightings.reserve(kinds.size());
  for (const auto& [kind, sighting] : kinds) sightings.push_back(sighting);
  return sightings;
}

}  // namespace

void add_gpu_events(Verdict& verdict, const Snapshot& snapshot, const GpuEvents& seen) {
  const Context& gpu = snapshot.context_of(verdict.lane);
  if (std::ranges::count(seen.watched, gpu.pci) == 0) return;
  Finding& finding = verdict.finding;
  bool has_failed = false;
  for (const auto& [meaning, is_near] : sightings_on(gpu.pci, seen, verdict.time)) {
    // A value that the GPU itself has shown to be bad needs no other cause.
    if (meaning.is_failure && is_near && verdict.rule == nullptr && !has_failed) {
      std::erase_if(finding.causes, [](const Cause& cause) { return cause.id == CauseId::Hardware; });
      finding.causes.insert(finding.causes.begin(),
                            {.id = CauseId::Hardware,
                             .confidence = Confidence::Likely,
                             .message = fmt::format("not your code: at this time, GPU {} reported {}",
                                                    gpu.device, meaning.text)});
      finding.help = {kHelp};
      has_failed = true;
    } else {
      finding.notes.push_back(fmt::format("{}, GPU {} reported {}",
                                          is_near ? "at this time" : "at another time in the run", gpu.device,
                                          meaning.text));
    }
  }
}

std::optional<Finding> warn_of_gpu_events(const Snapshot& snapshot, const GpuEvents& seen) {
  for (const Context& gpu : snapshot.ring().contexts) {
    for (const Sighting& sighting : sightings_on(gpu.pci, seen, 0)) {
      if (gpu.arch == 0 || !sighting.meaning.is_failure) continue;
      return Finding{
          .code = Code::GpuFault,
          .severity = Severity::Warning,
          .message = fmt::format("GPU {} reported {} during the run", gpu.device, sighting.meaning.text),
          .causes = {{.id = CauseId::Hardware,
                      .confidence = Confidence::Likely,
                      .message = "not your code: the GPU itself has failed"}},
          .help = {kHelp}};
    }
  }
  return std::nullopt;
}

}  // namespace cuwhy::recorder
