// Reads a label file as a mask, as COCO's JSON and as YOLO's text.
#include "inspect/data/census.h"
#include "inspect/data/formats/archive.h"
#include "inspect/data/formats/coco.h"
#include "inspect/data/formats/yolo.h"
#include "target.h"

namespace cuwhy::fuzz {
namespace {

constexpr u64 kLargestCounted = 1 << 16;

void use(const Result<data::Mask>& mask) {
  if (!mask || mask->size() == 0) return;
  for (const u64 offset : {u64{0}, mask->size() / 2, mask->size() - 1}) {
    touch(std::to_string(static_cast<double>(mask->value_at(offset))));
    mask->index_of(offset);
  }
  data::texture_of(*mask, mask->size() / 2);
  if (mask->size() <= kLargestCounted) data::take_census(*mask);
}

// HDF5 is left out: it is read in a process of its own, which may crash.
void read_labels(Input input) {
  data::Workspace workspace;
  use(data::read_mask(as_text(input), "", workspace));
  if (const data::Opened archive = data::open_npz(as_text(input), workspace)) {
    for (size_t index = 0; index < (*archive)->names.size(); ++index) use((*archive)->read(index));
  }
  const std::string terminated(as_text(input));
  if (const auto coco = data::read_coco(terminated); !coco) touch(coco.error().message);
  touch(data::read_yolo(as_text(input), std::nullopt).malformed.message);
  touch(data::read_yolo(as_text(input), data::Keypoints{2, 3}).malformed.message);
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_labels)
