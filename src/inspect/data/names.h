// What the name of a file, a folder or an array says about its content.
#pragma once

#include <initializer_list>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::data {

using Words = std::initializer_list<std::string_view>;

// In any letter case.
bool ends_in(std::string_view path, Words suffixes);

enum class Purpose : u8 { Unknown, Labels, Input };

// By its last telling word: `train_labels` holds labels, and `label_weights` does not.
Purpose purpose_of_array(std::string_view name);

// The innermost telling name counts, so `images/masks` holds labels.
Purpose purpose_of_path(std::string_view path);

// Whether the file's own name or its folder's speaks of labels.
bool is_named_as_labels(std::string_view path);

bool is_picture(std::string_view path);
bool is_jpeg(std::string_view path);

// It includes formats that are only named as unreadable.
bool may_be_mask(std::string_view path);

// Code, documents, settings, sound, video and what systems leave in folders.
bool cannot_hold_labels(std::string_view path);

bool is_class_list(std::string_view path);

// A name such as README.txt, classes.txt or test.txt. Only its content can make such a file a label file.
bool is_known_other_text(std::string_view path);

}  // namespace cuwhy::data
