// Where a bad value came from.

#include <array>

#include "report/wording/phrases.h"

namespace cuwhy::wording {
namespace {

constexpr auto kOriginPhrases = std::to_array<Phrase>({
    {"module", "`{path}` ({kind}) of {model}"},
    {"operator.called-by", "the operator was called by {module}"},
    {"nan.origin", "{story}; the origin is that line"},
    {"batch.holds-label", "the DataLoader's {name}[{position}] holds this label"},
    {"batch.with-sample", "{note}; that sample is {path}"},
    {"batch.changed-later", "the DataLoader's {name} holds {before} there; it became {after} afterwards"},
    {"batch.image-id", "with image id {id}"},
    {"file.holds", "{file} holds {value} at {place}"},
    {"file.pixel", "row {row}, column {column}"},
    {"file.more-places", "{note}, and in {count} more places"},
    {"file.more-places.one", "{note}, and in 1 more place"},
    {"file.transformed", "{note}; the data set or its transforms made that {value}"},
    {"file.reduced", "{note}; `reduce_zero_label` made that {value}"},
    {"file.drops-zero",
     "`reduce_zero_label` also drops class 0, which is {percent}% of this file; turn it off unless 0 means "
     "unlabelled"},
    {"coco.annotation", "annotation {id} of {image} has `category_id` {category}"},
    {"coco.named", "{story} ({name})"},
    {"coco.renumbered", "{story}, which is class {label} of the file's {count}"},
});

}  // namespace

std::span<const Phrase> origin_phrases() { return kOriginPhrases; }

}  // namespace cuwhy::wording
