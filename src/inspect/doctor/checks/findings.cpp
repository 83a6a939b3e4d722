#include "inspect/doctor/checks/findings.h"

#include <algorithm>

#include "report/words.h"

namespace cuwhy::doctor {

void Findings::add(Diagnosis diagnosis) {
  Finding& finding = findings_.emplace_back();
  finding.code = Code::Environment;
  finding.severity = diagnosis.severity;
  finding.message = std::move(diagnosis.message);
  finding.library = std::move(diagnosis.library);
  finding.error = std::move(diagnosis.error);
  finding.notes = std::move(diagnosis.notes);
  finding.help = std::move(diagnosis.help);
  if (diagnosis.cause)
    finding.causes.push_back({*diagnosis.cause, diagnosis.confidence, std::move(diagnosis.because)});
}

void Findings::add_folded(const std::string& key, const std::string& label, Diagnosis diagnosis) {
  const auto [entry, is_new] = by_key_.try_emplace({key, diagnosis.severity}, findings_.size());
  if (is_new) add(std::move(diagnosis));
  std::vector<std::string>& labels = labels_[entry->second];
  if (std::ranges::count(labels, label) == 0) labels.push_back(label);
}

std::vector<Finding> Findings::sorted() const {
  std::vector<Finding> findings = findings_;
  for (const auto& [index, labels] : labels_) {
    if (labels.size() > 1)
      findings[index].notes.push_back("the same holds for " +
                                      report::listed({labels.begin() + 1, labels.end()}));
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

}  // namespace cuwhy::doctor
