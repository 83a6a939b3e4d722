// A file that the user named for output. It may be a link, a device or a pipe.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/support/result.h"

namespace cuwhy::cli {

// An error gives the reason, and does not name the file.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);

  // Whether writing would replace something: it is a regular file, and not empty.
  bool has_contents() const;

  Result<> check_writable() const;

  // Removes the file, or else empties it. Links to it stay.
  Result<> discard() const;

  // For a file without contents. A failure leaves no part of the text in it.
  Result<> write(std::string_view text) const;

 private:
  Result<> write_in_place(std::string_view text) const;
  Result<> write_by_renaming(std::string_view text) const;

  std::string target_;             // Where the links end.
  std::optional<int> descriptor_;  // If they end in one of ours, as /dev/stdout does.
};

}  // namespace cuwhy::cli
