// Reading the user's files and folders. An error's message does not name the file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding/finding.h"
#include "inspect/data/formats/bytes.h"

namespace cuwhy::data {

inline constexpr u64 kLargestText = 256 << 20;

// A NUL follows the bytes.
Result<std::string_view> read_bytes(const std::string& path, Buffer& buffer, u64 limit = kLargestData);

// The first few bytes. Empty if it cannot be read.
std::string read_head(const std::string& path);

// In UTF-8.
Result<std::string> read_text(const std::string& path, u64 limit = kLargestText);

// Removes the first line, which LF, CR LF or CR ends.
std::string_view take_line(std::string_view& text);

// The lines that are not blank, trimmed.
Result<std::vector<std::string>> read_list(const std::string& path);

// All files below `folder`, sorted, through links, and without hidden ones. Adds to `unchecked` what it
// could not enter.
std::vector<std::string> list_files(const std::string& folder, std::vector<Unchecked>& unchecked);

}  // namespace cuwhy::data
