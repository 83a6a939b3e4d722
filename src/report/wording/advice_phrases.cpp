// What to do about a broken rule.

#include <array>

#include "report/wording/phrases.h"

namespace cuwhy::wording {
namespace {

constexpr auto kAdvicePhrases = std::to_array<Phrase>({
    {"advice.class-or-mistake",
     "if {label} is a real class, the model needs {needed} outputs; otherwise correct it"},
    {"advice.map-labels", "map the labels to 0 to {highest} when loading them"},
    {"advice.correct-row", "no other row of that file has this label: correct it, or drop the row"},
    {"advice.check-guessed-row",
     "see whether the program renumbers its labels; if it does not, correct that row, or drop it"},
    {"advice.correct-name",
     "correct that name, or add it to the classes: a look-up gives -1 for one that it lacks"},
    {"advice.extra-names", "if that is a misspelling, correct it: with it, `{column}` has {count} classes"},
    {"advice.fill-cell", "fill the empty cell, or drop such rows after reading the file"},
    {"advice.remove-folder", "remove `{folder}`, which is counted as a class"},
    {"advice.one-output-per-folder", "give the model {count} outputs, one for each folder"},
    {"advice.valid-padding", "pad with a value that this operator takes, and mask those places"},
    {"advice.resize-nearest",
     "`interpolate` blends neighbouring labels: resize masks with `mode=\"nearest\"`"},
    {"advice.clamp-cell", "a coordinate of exactly 1 lies past the last cell: clamp the index to {last}"},
    {"advice.resize-embeddings", "call `model.resize_token_embeddings(len(tokenizer))` after adding tokens"},
    {"advice.matching-tokenizer", "use the tokenizer that belongs to this model"},
    {"advice.all-categories",
     "give the model all {count} of the file's categories, numbered from 0, and any background class "
     "besides; or leave such annotations out"},
    {"advice.blank-needs-output",
     "the blank needs an output too: symbols up to {highest} take {needed} outputs"},
    {"advice.marker-as-id",
     "{marker} is a marker, not an id; replace it before the look-up, with the padding id for instance"},
    {"advice.signed-id", "if the ids were ever int16, {value} is id {id}: keep them as uint16 or wider"},
    {"advice.unsigned-marker",
     "{value} is {marker} as a uint{bits}: a marker, which needs a signed type and is no id"},
    {"advice.joined-ids",
     "each value is two valid ids, as when a file of {bits}-bit ids is read as {wider}-bit; check its "
     "`dtype`"},
    {"advice.split-ids",
     "every second value is near 0, as when a file of 32-bit ids is read as uint16; check its `dtype`"},
    {"advice.truncate",
     "these look like positions: a sequence of {length} is too long for {rows}; truncate it"},
    {"advice.fewer-positions",
     "the model has {rows} positions: truncate the input, or generate fewer tokens"},
    {"advice.grow-embedding", "if {id} is a real id, the embedding needs {needed} rows or more"},
    {"advice.position-or-id",
     "if this is a position, truncate the input or generate fewer tokens; if it is a real id, the embedding "
     "needs {needed} rows or more"},
    {"advice.check-table", "check that entry of the table before you change the data or the model"},
    {"advice.ids-changed",
     "the ids changed after the forward pass; if their buffer is reused, give the look-up a copy; under "
     "checkpointing, compute them from the function's arguments alone"},
    {"advice.indices-count-from-one",
     "all of 1 to {size} appear and 0 does not, so the indices seem to count from 1"},
    {"advice.mask-padding",
     "{marker} usually marks padding; for a read, replace it with 0 and mask the result; for a write, drop "
     "those elements"},
    {"advice.unpool-size",
     "pass the size that the pooling was given as `output_size`: an odd size cannot be inferred"},
    {"advice.box-rows", "each row is (image, x1, y1, x2, y2), and images count from 0 within this batch"},
    {"advice.diverged",
     "the values are NaN already, so an earlier step diverged; check the learning rate and the inputs"},
    {"advice.raw-scores", "these look like raw scores; use `BCEWithLogitsLoss`, or apply `sigmoid` first"},
    {"advice.divide-mask", "the mask holds 0 and 255, as a black and white image does; divide it by 255"},
    {"advice.signed-targets", "the targets are -1 and 1; use `(target + 1) / 2`"},
    {"advice.softmax-nan",
     "a softmax gives NaN at a temperature of 0, when all logits are -inf, and when one overflows"},
    {"advice.apply-softmax", "these look like logits; apply `softmax` first"},
    {"advice.fresh-copy",
     "a slice loses its tensor's alignment: pass `tensor.clone(memory_format=torch.contiguous_format)`"},
    {"advice.move-to-device",
     "move the odd one with `.to(device)`; a tensor that a module keeps moves with it only as a buffer"},
    {"advice.other-convolution",
     "if it does, set `torch.backends.cudnn.benchmark = False`, then `enabled = False`; or use smaller "
     "windows, or a newer cuDNN"},
    {"advice.batch-is-no-help", "a smaller batch does not change this count"},
    {"advice.split-batch", "split the batch"},
    {"advice.split-sequence", "feed it in pieces and carry the state over"},
    {"advice.or-without-cudnn",
     "{remedy}, or make this call under `torch.backends.cudnn.flags(enabled=False)`"},
    {"nccl.make-contiguous", "pass `tensor.contiguous()`, and copy the result back if the call changes it"},
    {"nccl.convert", "convert it to int32 or int64"},
    {"nccl.use-min-max", "for flags, use MIN for 'and' and MAX for 'or'; or use a Gloo group"},
    {"nccl.set-device",
     "call `torch.cuda.set_device(local_rank)` first, or name the GPU: `.to(f\"cuda:{{local_rank}}\")`"},
    {"nccl.more-gpus", "this process sees one GPU; if the real machine has more, say so with --gpus"},
    {"setting.torchsparse-config",
     "set `{name}` in `conv_config.get_default_conv_config()`, and pass that to "
     "`conv_config.set_global_conv_config`"},
});

}  // namespace

std::span<const Phrase> advice_phrases() { return kAdvicePhrases; }

}  // namespace cuwhy::wording
