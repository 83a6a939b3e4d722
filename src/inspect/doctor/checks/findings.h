// The findings of an inspection, with repeats folded.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/finding/finding.h"

namespace cuwhy::doctor {

struct Diagnosis {
  Severity severity = Severity::Error;
  std::string message;
  std::string library;  // The path of the file that it is about.
  std::optional<CauseId> cause;
  Confidence confidence = Confidence::Proved;
  std::string because;
  std::string error;  // What a program would get from CUDA.
  std::vector<std::string> notes;
  std::vector<std::string> help;
};

class Findings {
 public:
  void add(Diagnosis diagnosis);

  // Of those with one `key` and severity, the first is reported, and names the others by their `label`.
  void add_folded(const std::string& key, const std::string& label, Diagnosis diagnosis);

  // Errors first.
  std::vector<Finding> sorted() const;

  std::vector<Unchecked> unchecked;

 private:
  std::vector<Finding> findings_;
  std::map<std::pair<std::string, Severity>, size_t> by_key_;
  std::map<size_t, std::vector<std::string>> labels_;
};

}  // namespace cuwhy::doctor
