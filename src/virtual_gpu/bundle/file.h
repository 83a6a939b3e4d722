// A bundle on disk: a header, then one zstd frame with the manifest and the data. schema/bundle.md has the
// form.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding/finding.h"
#include "core/support/result.h"

namespace cuwhy::bundle {

struct Contents {
  std::string manifest;  // JSON.
  std::vector<u8> data;
};

// Makes `STEM-CHECKSUM.cuwhy` in `folder`, whole or not at all. The data is read from the file `data_path`.
Result<BundleFile> write_file(const std::string& folder, std::string_view stem, std::string_view manifest,
                              const std::string& data_path);

// An error says what is wrong with the file, and does not name it.
Result<Contents> read_file(const std::string& path);

}  // namespace cuwhy::bundle
