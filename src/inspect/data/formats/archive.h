// A mask file as a list of arrays. Most formats have one, without a name.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {

inline constexpr size_t kMostArrays = 1 << 16;

class Archive {
 public:
  virtual ~Archive() = default;

  // The mask is valid until the next call.
  virtual Result<Mask> read(size_t index) = 0;

  std::vector<std::string> names;
};

using Opened = Result<std::unique_ptr<Archive>>;

// Each of these keeps using the workspace.
Opened open_masks(const std::string& path, Workspace& workspace);
Opened open_npz(std::string_view bytes, Workspace& workspace);
Opened open_hdf5(const std::string& path, Workspace& workspace);

Error too_many_arrays();

}  // namespace cuwhy::data
