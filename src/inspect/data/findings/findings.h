// From what a scan saw to findings.
#pragma once

#include "inspect/data/findings/words.h"
#include "inspect/data/scan.h"

namespace cuwhy::data {

// What is wrong in single masks or YOLO files. Files with the same kind of fault share a finding.
void judge_files(const LabelSet& set, const Scan& scan, std::vector<Finding>& findings);

// What shows only in the whole set: a class that is lost, or never appears.
void judge_distribution(const LabelSet& set, const Scan& scan, std::vector<Finding>& findings);

report::LabelSummary judge_coco(const LabelSet& set, const FileResult& file, std::vector<Finding>& findings);

// Names the usual mistake that gives these bad values, and what to do about it.
void add_advice(const LabelSet& set, const Scan& scan, Finding& finding);

// Whether the set holds nothing but 0 and 255, and both.
bool is_black_and_white(const Scan& scan);

// "33 at [5, 17] (12 pixels); 40 at [9, 2] (1 pixel)".
std::string bad_values_text(const LabelSet& set, const FileResult& file);

Finding nothing_labelled(const std::string& where, const LabelSet& set);

// `missing` are the classes, each with its name if it has one.
Finding never_appears(const std::string& where, const std::vector<std::string>& missing);

}  // namespace cuwhy::data
