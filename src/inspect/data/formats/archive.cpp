#include "inspect/data/formats/archive.h"

#include "inspect/data/files.h"
#include "report/labels.h"

namespace cuwhy::data {
namespace {

class SingleMask : public Archive {
 public:
  explicit SingleMask(Mask mask) : mask_(std::move(mask)) { names = {""}; }

  Result<Mask> read(size_t) override { return mask_; }

 private:
  Mask mask_;
};

}  // namespace

Error too_many_arrays() {
  return error("it has more than the limit of {} arrays", report::grouped(kMostArrays));
}

Opened open_masks(const std::string& path, Workspace& workspace) {
  // Such a file may be far larger than its labels, and is not read whole. A PNG is spared the second open.
  if (!path.ends_with(".png") && read_head(path).starts_with(kHdf5Signature))
    return open_hdf5(path, workspace);
  const Result<std::string_view> bytes = read_bytes(path, workspace.file);
  if (!bytes) return bytes.error();
  if (bytes->starts_with("PK")) return open_npz(*bytes, workspace);
  Result<Mask> mask = read_mask(*bytes, path, workspace);
  if (!mask) return mask.error();
  return std::unique_ptr<Archive>(std::make_unique<SingleMask>(std::move(*mask)));
}

}  // namespace cuwhy::data
