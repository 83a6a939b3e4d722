// A category's id is not its label. MMDetection numbers the categories that the config names, in the file's
// order; detectron2 numbers all of them, by rising id.
#include <algorithm>
#include <set>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/findings/findings.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

class Judge {
 public:
  Judge(const LabelSet& set, const FileResult& file, std::vector<Finding>& findings)
      : set_(set),
        rules_(set.rules),
        path_(file.path),
        result_(*file.coco),
        coco_(result_.file),
        findings_(findings) {
    for (const CocoCategory& category : coco_.categories) names_.emplace(category.id, category.name);
  }

  report::LabelSummary judge() {
    number_categories();
    report::LabelSummary summary{.name = path_, .format = "coco", .unit = "annotation", .files = 1};
    summary.classes = classes_ = rules_.classes.value_or(std::ssize(labels_));
    summary.ignore = rules_.loader == Loader::Unknown ? rules_.ignore : std::nullopt;
    std::vector<CocoId> undeclared;
    std::vector<CocoId> outside;
    for (const auto& [id, use] : coco_.uses) {
      const auto label = labels_.find(id);
      Fit fit = label == labels_.end() ? Fit::Ignored : (label->second < classes_ ? Fit::Class : Fit::Bad);
      if (!names_.contains(id)) fit = Fit::Bad;
      if (id.is_number && summary.ignore == id.number) fit = Fit::Ignored;
      if (fit == Fit::Bad) (names_.contains(id) ? outside : undeclared).push_back(id);
      summary.histogram.push_back({id.spelled(), label == labels_.end() ? "" : std::to_string(label->second),
                                   name_of(id), fit, use.count, 1});
    }
    if (!undeclared.empty()) report_undeclared(undeclared);
    if (!outside.empty()) report_outside(outside);
    if (undeclared.empty() && outside.empty()) report_numbering();
    return summary;
  }

 private:
  std::string name_of(const CocoId& id) const { return names_.contains(id) ? names_.at(id) : ""; }

  // Without a config, only the file's name tells.
  bool trains() const {
    const std::string name = lower_case(file_name_of(path_));
    const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
    return set_.trains && (mentions("train") || !(mentions("val") || mentions("test")));
  }

  void number_categories() {
    if (rules_.loader == Loader::Mmdet && !rules_.names.empty() && select_by_name()) return;
    if (rules_.loader == Loader::Mmdet) {
      for (const CocoCategory& category : coco_.categories) labels_.emplace(category.id, labels_.size());
    } else {
      for (const auto& entry : names_) labels_.emplace(entry.first, labels_.size());
    }
  }

  // False if the config's names cannot be the ones in use.
  bool select_by_name() {
    const std::set<std::string> wanted(rules_.names.begin(), rules_.names.end());
    std::vector<std::string> kept;
    std::vector<std::string> dropped;
    for (const CocoCategory& category : coco_.categories) {
      if (wanted.contains(category.name)) {
        labels_.emplace(category.id, labels_.size());
        kept.push_back(category.name);
      } else if (coco_.uses.contains(category.id)) {
        dropped.push_back(fmt::format("`{}`", category.name));
      }
    }
    if (!dropped.empty()) report_dropped(dropped, kept.empty());
    if (rules_.names_are_assumed && !dropped.empty()) {
      labels_.clear();
      return false;
    }
    const auto [found, named] = std::ranges::mismatch(kept, rules_.names);
    if (found != kept.end() && named != rules_.names.end()) {
      findings_.push_back(
          bad_label(Severity::Warning, fmt::format("label {} is `{}` in {}, but `{}` in the config",
                                                   found - kept.begin(), *found, path_, *named)));
      findings_.back().help = {"list in `classes` just the file's categories, in the file's order"};
    }
    return true;
  }

  void report_dropped(const std::vector<std::string>& dropped, bool all) {
    Finding finding =
        bad_label(all && !rules_.names_are_assumed ? Severity::Error : Severity::Warning,
                  fmt::format("{}annotations of {} in {} are dropped: the dataset has no such class",
                              all ? "all " : "the ", report::listed(dropped, 4), path_));
    if (rules_.names_are_assumed)
      finding.notes = {
          "the config names no classes, so those of its dataset type apply, unless you edited its source"};
    finding.help = {
        "MMDetection matches categories by their exact names; give them in `metainfo=dict(classes=...)`, or "
        "in 2.x in `classes`"};
    findings_.push_back(std::move(finding));
  }

  Finding with_annotations(const std::vector<CocoId>& ids, std::string_view fault,
                           const std::string& why) const {
    Cause cause{.id = CauseId::LabelOutOfRange, .confidence = Confidence::Proved};
    Finding finding = bad_label(Severity::Error, "");
    u64 count = 0;
    for (const CocoId& id : ids) {
      const CocoUse& use = coco_.uses.at(id);
      const Location place{path_, result_.lines.at(id)};
      const std::string where =
          fmt::format("annotations[{}] (id {}, image {})", use.index, use.annotation_id, use.image_id);
      if (count == 0) {
        cause.message = fmt::format("the `category_id` of {} is {}, {}", where, id.spelled(), why);
        // A file of one line has nothing to show.
        finding.location = place.line > 1 ? place : set_.classes_place;
      }
      count += use.count;
      finding.quote.push_back(fmt::format("{}: {} at {}, {}", path_, named(id.spelled(), name_of(id)), where,
                                          amount(use.count, "annotation")));
      cause.evidence.push_back({.tensor = "annotations",
                                .index = {static_cast<i64>(use.index)},
                                .value = id.spelled(),
                                .origin = place,
                                .sample = use.image_id,
                                .files = {path_}});
    }
    finding.message =
        fmt::format("{} in {} {} {}", amount(count, "annotation"), path_, count == 1 ? "has" : "have", fault);
    finding.causes.push_back(std::move(cause));
    return finding;
  }

  void report_undeclared(const std::vector<CocoId>& ids) {
    std::vector<std::string> declared;
    for (const auto& entry : names_) declared.push_back(entry.first.spelled());
    Finding finding =
        with_annotations(ids, "a category that the file does not list",
                         declared.empty() ? "but there are no `categories`"
                                          : "but the ids in `categories` are " + report::listed(declared));
    finding.help = {"add the category to `categories`, or correct these annotations"};
    const auto all_declared_after = [&](double shift) {
      return std::ranges::all_of(coco_.uses, [&](const auto& use) {
        return use.first.is_number && names_.contains({true, use.first.number + shift});
      });
    };
    if (all_declared_after(1) || all_declared_after(-1))
      finding.notes = {
          "the ids fit if they are shifted by 1, so one list seems to count from 0 and the other from 1"};
    if (!names_.empty() && ids.front().is_number != names_.begin()->first.is_number &&
        ids.front().text != "missing")
      finding.notes = {"to Python, a number and a string are different ids"};
    findings_.push_back(std::move(finding));
  }

  void report_outside(const std::vector<CocoId>& ids) {
    Finding finding = with_annotations(ids, "a label outside the " + report::classes_text(classes_),
                                       fmt::format("which becomes label {}, but the valid labels are 0 to {}",
                                                   labels_.at(ids.front()), classes_ - 1));
    finding.help = {fmt::format("give the model {} classes, one for each category", labels_.size())};
    const auto unused =
        std::ranges::find_if(labels_, [&](const auto& each) { return !coco_.uses.contains(each.first); });
    if (unused != labels_.end()) {
      finding.notes = {fmt::format("category {} has no annotations, but takes a label all the same",
                                   named(unused->first.spelled(), name_of(unused->first)))};
    }
    findings_.push_back(std::move(finding));
  }

  void report_numbering() {
    if (coco_.uses.empty()) {
      if (trains()) findings_.push_back(nothing_labelled(path_, set_));
      return;
    }
    const CocoId& highest = coco_.uses.rbegin()->first;
    if (rules_.loader == Loader::Unknown && rules_.classes && highest.is_number &&
        highest.number >= classes_) {
      findings_.push_back(
          bad_label(Severity::Note, fmt::format("the ids in {} reach {}, so they fit {} only if the "
                                                "loader numbers the categories from 0",
                                                path_, highest.spelled(), report::classes_text(classes_))));
      findings_.back().help = {
          "MMDetection and detectron2 do that; torchvision's `CocoDetection` passes the ids on as they are"};
    }
    if (!trains()) return;
    std::vector<std::string> missing;
    for (const auto& [id, label] : labels_) {
      if (!coco_.uses.contains(id)) missing.push_back(named(id.spelled(), name_of(id)));
    }
    if (!missing.empty()) findings_.push_back(never_appears(path_, missing));
  }

  const LabelSet& set_;
  const Rules& rules_;
  const std::string& path_;
  const CocoResult& result_;
  const CocoFile& coco_;
  std::vector<Finding>& findings_;
  std::map<CocoId, std::string> names_;  // Of all that the file lists.
  std::map<CocoId, i64> labels_;         // Of those that the loader keeps.
  i64 classes_ = 0;
};

}  // namespace

report::LabelSummary judge_coco(const LabelSet& set, const FileResult& file, std::vector<Finding>& findings) {
  return Judge(set, file, findings).judge();
}

}  // namespace cuwhy::data
