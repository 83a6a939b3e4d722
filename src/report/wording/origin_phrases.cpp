// Where a bad value came from.

#include <array>

#include "report/wording/phrases.h"

namespace cuwhy::wording {
namespace {

constexpr auto kOriginPhrases = std::to_array<Phrase>({
    {"module", "`{path}` ({kind}) of {model}"},
    {"operator.called-by", "the operator was called by {module}"},
    {"table.made-at", "the table's {rows} rows were set at {place}"},
    {"classes.made-at", "the model's {classes} outputs were set at {place}"},
    {"token.added", "{id} is the added token `{token}`; the tokenizer has {size} tokens"},
    {"token.ordinary", "{id} is the token `{token}`; the tokenizer has {size} tokens"},
    {"class.folder", "class {label} is the folder `{folder}`"},
    {"value.computed", "the program computed this value, with `{operator}`"},
    {"value.constant", "the value is a constant that the program wrote, with `{operator}`"},
    {"value.changed", "it was {before} when it was copied to the device, and the program made it {after}"},
    {"value.looked-up", "the sample's {value} is only an index: a table on the device has {value} there too"},
    {"batch.only-counts", "{name} has the same values, but they only count up, so that may be chance"},
    {"value.from-ranks", "the value came through `{operator}`, so another rank may have loaded it"},
    {"collator.padded", "the sample does not hold this value: the collator added it as padding"},
    {"collator.added", "the sample does not hold this value: the collator put it there"},
    {"collator.changed", "by itself the sample holds {before} there; in its batch that became {after}"},
    {"sample.read-files",
     "the sample was read from there, but the value was changed on the way, or comes from elsewhere"},
    {"sample.label-elsewhere", "that is the sample's file; the value itself may come from elsewhere"},
    {"batch.untraced",
     "the value was not traced to a kept batch: it may be computed, or come from an older batch or from "
     "elsewhere"},
    {"sample.if-in-order",
     "it is that sample only if `{collator}` keeps their order, one in each row; `--batch` can tell"},
    {"sample.by-value-alone",
     "the sample is named only because {name} has the same value, which may be chance"},
    {"sample.reordered", "`{collator}` may reorder the samples, so none is named; `--batch` can tell which"},
    {"sample.files-differ",
     "the sample was read from there, but that has changed since the recording, or the value was made on the "
     "way"},
    {"sample.renumbered",
     "that is the recording's sample; in this run its number gives other values, as after a repair, a random "
     "transform, a split without a seed, or an edit in place by the recorded loop"},
    {"sample.length", "that sample's length is {length}"},
    {"value.was-nan",
     "this is what a cast on the CPU makes of a NaN, such as pandas gives for a missing value"},
    {"file.element", "that is element {element} of the file, read as {dtype}"},
    {"file.alike",
     "{path} has this id at {place}, but only {before} ids before it and {after} after it agree, so it may "
     "be a mere likeness"},
    {"file.cut-short", "the token files were searched for only {seconds} seconds"},
    {"place.element", "element {element}"},
    {"place.line", "line {line}"},
    {"place.row", "row {row}"},
    {"row.not-the-labels",
     "the other samples' values are in no column of their rows, so this one was converted, or comes from "
     "elsewhere"},
    {"row.stood-in",
     "the sample's own row, {own}, has {cell} in `{column}`; the data set changed that, or gave another in "
     "its place, such as {other}"},
    {"sample.place-in-stream",
     "a stream has no numbers, so that counts the samples as the loader gave them, after any shuffling"},
    {"sample.text", "it came with {text} as {name}"},
    {"row.present-cell", "that row does not hold the value now: its `{column}` is {cell}"},
    {"row.by-rarity",
     "that row is a guess: no other has this label, but the program may have made the value itself"},
    {"row.misspelt", "`{column}` has the rare {name} at {place}, which looks like {right}"},
    {"row.is", "the row is {text}"},
    {"row.empty-cell", "its `{column}` is empty, which became {value}"},
    {"row.changed-cell", "its `{column}` is {cell}, which became {value}"},
    {"batch.holds-label", "the DataLoader's {name}[{position}] holds this label"},
    {"batch.with-sample", "{note}; that sample is {path}"},
    {"batch.changed-later", "the DataLoader's {name} holds {before} there; it became {after} afterwards"},
    {"batch.image-id", "with image id {id}"},
    {"file.holds", "{file} holds {value} at {place}"},
    {"file.pixel", "row {row}, column {column}"},
    {"file.more-places", "{note}, and in {count} more places"},
    {"file.more-places.one", "{note}, and in 1 more place"},
    {"file.differs",
     "{note}, and the batch {value}: the file has changed since the recording, or the data set or its "
     "transforms made that"},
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
