#include "core/support/files.h"
#include "inspect/data/examine.h"
#include "inspect/data/names.h"
#include "inspect/data/search.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

using enum FileResult::Outcome;

constexpr const char* kArrayHelp = "name the arrays that do with `--array NAME`";

// More different values than this, none of them a class, are an image's and no mask's.
constexpr u64 kValuesOfNoise = 64;
constexpr u64 kValuesOfScan = 1000;

// Whether it is a photograph or a CT scan, which may lie among the masks.
bool looks_like_image(const Mask& mask, const Census& census, const Texture& texture, const Rules& rules) {
  const u64 strangers = std::ranges::count_if(census.tallies, [&](const Tally& tally) {
    return mask.element == Element::Colour || rules.fit_of(tally.value) != Fit::Class;
  });
  if (strangers > kValuesOfNoise && !texture.is_flat()) return true;
  const auto is_large = [](const Tally& tally) { return std::abs(tally.value) > 2 * kVoid; };
  return mask.element != Element::Colour && (strangers > kValuesOfScan || census.others > 0) &&
         std::ranges::any_of(census.tallies, is_large);
}

bool is_smeared(const FileResult& result, const Census& census, const Texture& texture, const Rules& rules) {
  // A thin line of one value between two regions is a border that was drawn on purpose.
  const bool blurred = texture.is_smeared() && census.tallies.size() > 3;
  if (result.bad.empty()) return blurred && result.lossy.empty();
  const auto is_divided = [&](const Tally& tally) { return is_divided_label(tally.value, rules); };
  if (std::ranges::all_of(census.tallies, is_divided)) return false;
  const auto is_fraction = [](const BadValue& bad) {
    return std::isfinite(bad.value) && !is_whole(bad.value);
  };
  return result.bad_values > 1 &&
         (blurred || !result.lossy.empty() || std::ranges::any_of(result.bad, is_fraction));
}

// What is known of an array before it is read.
enum class Standing : u8 {
  Labels,
  Alone,      // The only array of a file that was met in a folder.
  Candidate,  // One of several, none of which is named as labels.
  Bystander,  // Beside one that is.
  Input,
};

struct Content {
  Census census;
  bool is_whole = false;
  bool is_vector = false;
  bool has_regions = false;
  bool is_image = false;
};

Content take_stock(const Mask& mask, const Rules& rules, FileResult& result) {
  Census census = take_census(mask);
  result.bad_elements = census.others;
  for (const Tally& tally : census.tallies) {
    if (!is_bad(mask, tally.value, rules)) continue;
    ++result.bad_values;
    result.bad_elements += tally.count;
    if (result.bad.size() < kBadValuesKept)
      result.bad.push_back({tally.value, tally.count, tally.first, mask.index_of(tally.first)});
  }
  const u64 second_value = census.tallies.size() > 1 ? census.tallies[1].first : 0;
  const Texture texture = texture_of(mask, result.bad.empty() ? second_value : result.bad[0].offset);
  result.colour = mask.element == Element::Colour;
  result.lossy = mask.lossy;
  result.quantised = mask.is_quantised();
  result.in_alpha = mask.in_alpha;
  result.channels = mask.channels;
  result.stretch = mask.stretch;
  result.smeared = !result.colour && is_smeared(result, census, texture, rules);
  constexpr u64 kShortestSide = 8;
  const std::vector<u64> axes = mask.axes_in_memory();
  Content content{.is_whole = !result.colour && std::ranges::all_of(census.tallies, is_whole, &Tally::value),
                  .is_vector = axes[1] == 1,
                  .has_regions = std::min(axes[0], axes[1]) >= kShortestSide && texture.is_flat(),
                  .is_image = looks_like_image(mask, census, texture, rules)};
  content.census = std::move(census);
  return content;
}

// Whole numbers that look like no mask may still be classes, or the numbers of instances.
void decide_alone(const Content& content, FileResult& result) {
  if (!content.is_image) return;
  const bool is_named = is_named_as_labels(result.path);
  if (content.is_whole && content.is_vector && is_named) return;
  result.outcome = NotLabels;
  if (content.is_whole && result.lossy.empty() && (content.is_vector || is_named)) {
    result.set_aside(Doubtful, "it has many values that are no class, and may or may not hold labels",
                     "if it does, name it on the command line");
  }
}

void decide_among_others(const Content& content, Standing standing, FileResult& result) {
  const bool is_mask = content.is_whole && content.has_regions && !content.is_image;
  if (is_mask && standing == Standing::Candidate) return;
  const bool is_input = (content.is_image && !(content.is_whole && content.is_vector)) ||
                        (!content.is_whole && !content.has_regions);
  result.outcome = NotLabels;
  if (is_input || (result.bad.empty() && standing == Standing::Bystander)) return;
  result.set_aside(Doubtful, "it is not clear whether this array holds labels", kArrayHelp);
}

std::vector<Standing> standings_of(const std::vector<std::string>& names, const LabelFile& file,
                                   const Rules& rules) {
  const auto is_labels = [](const std::string& name) { return purpose_of_array(name) == Purpose::Labels; };
  const bool has_labels = std::ranges::any_of(names, is_labels);
  const auto standing_of = [&](const std::string& name) {
    if (!rules.arrays.empty() && !name.empty()) {
      const auto chooses = [&](const std::string& each) {
        return each == name || each == '/' + name || each == file_name_of(name);
      };
      return std::ranges::any_of(rules.arrays, chooses) ? Standing::Labels : Standing::Input;
    }
    if (is_labels(name)) return Standing::Labels;
    if (names.size() == 1) return file.certain ? Standing::Labels : Standing::Alone;
    if (purpose_of_array(name) == Purpose::Input) return Standing::Input;
    return has_labels ? Standing::Bystander : Standing::Candidate;
  };
  std::vector<Standing> standings(names.size());
  std::ranges::transform(names, standings.begin(), standing_of);
  return standings;
}

}  // namespace

Result<Mask> load_mask(Archive& archive, size_t index, const Rules& rules) {
  Result<Mask> mask = archive.read(index);
  if (mask) mask->through_palette = rules.loader == Loader::Ultralytics && mask->has_grey_palette();
  return mask;
}

bool is_divided_label(Label value, const Rules& rules) {
  constexpr double kRounding = 1e-3;
  const double level = static_cast<double>(value) * kVoid;
  return rules.classes && value >= 0 && value <= 1 && std::abs(level - std::round(level)) < kRounding &&
         (value == 1 || rules.fit_of(std::round(level)) != Fit::Bad);
}

bool is_bad(const Mask& mask, Label value, const Rules& rules) {
  constexpr u32 kGreyStep = 0x010101;
  return mask.element == Element::Colour ? static_cast<u32>(value) % kGreyStep != 0
                                         : rules.fit_of(value) == Fit::Bad;
}

Result<> examine_masks(const LabelFile& file, const Rules& rules, Workspace& workspace,
                       const Examined& examined) {
  const Opened archive = open_masks(file.path, workspace);
  if (!archive) return archive.error();
  const std::vector<std::string>& names = (*archive)->names;
  const std::vector<Standing> standings = standings_of(names, file, rules);
  bool is_accounted_for = false;
  for (size_t index = 0; index < names.size(); ++index) {
    const Standing standing = standings[index];
    if (standing == Standing::Input) continue;
    FileResult result{.path = file.path, .array = names.size() > 1 ? names[index] : "", .array_index = index};
    Content content;
    if (const Result<Mask> mask = load_mask(**archive, index, rules); mask) {
      content = take_stock(*mask, rules, result);
      if (standing == Standing::Alone) decide_alone(content, result);
      if (standing > Standing::Alone) decide_among_others(content, standing, result);
    } else {
      result.set_aside(Unreadable, mask.error().message, kScanHelp);
    }
    is_accounted_for |= result.outcome != NotLabels || standing == Standing::Alone;
    examined(std::move(result), content.census);
  }
  if (is_accounted_for) return {};
  FileResult result{.path = file.path, .outcome = NotLabels};
  if (!rules.arrays.empty()) {
    result.set_aside(Doubtful, fmt::format("it has no array of that name, only {}", report::listed(names)),
                     "");
  } else if (file.certain || is_named_as_labels(file.path)) {
    result.set_aside(Doubtful,
                     fmt::format("none of its arrays ({}) seems to hold labels", report::listed(names)),
                     kArrayHelp);
  }
  examined(std::move(result), {});
  return {};
}

}  // namespace cuwhy::data
