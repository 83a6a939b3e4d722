// What NRRD and MetaImage share: lines of keys and values, then an array, there or in a file of its own.
#pragma once

#include <map>
#include <span>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {

struct TextHeader {
  std::map<std::string, std::string, std::less<>> fields;  // The keys are in lower case, without spaces.
  std::string_view rest;

  // Empty if it is absent.
  std::string text(std::string_view key) const;
};

// It ends at an empty line if `last_key` is empty, and else with that key's line.
Result<TextHeader> read_text_header(std::string_view bytes, char separator, std::string_view last_key);

struct NamedType {
  std::string_view names;  // In lower case, each between bars.
  Element element;
  u8 width;
};

// A mask without data. Its axes are in the order of `lengths`.
Result<Mask> describe_array(std::span<const NamedType> types, const std::string& type,
                            std::string_view lengths);

// The bytes of the file that a header names.
Result<std::string_view> read_data_file(const std::string& header_path, const std::string& name,
                                        Buffer& buffer);

// `count` is a header's number of bytes to skip. With -1, the array is the end of `bytes`.
Result<std::string_view> after_skip(std::string_view bytes, const std::string& count, const Mask& mask);

// For elements that are written as text.
Result<Mask> with_numbers(Mask mask, std::string_view text, Buffer& buffer);

}  // namespace cuwhy::data
