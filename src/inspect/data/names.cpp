#include "inspect/data/names.h"

#include <algorithm>
#include <cctype>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/paths.h"

namespace cuwhy::data {
namespace {

bool is_among(std::string_view word, Words words) { return std::ranges::count(words, lower_case(word)) > 0; }

// "gtFine_labelIds2" has "gt", "Fine", "label" and "Ids".
std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words;
  unsigned char previous = ' ';
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0) {
      if (std::isalpha(previous) == 0 || (std::islower(previous) != 0 && std::isupper(letter) != 0))
        words.emplace_back();
      words.back() += static_cast<char>(letter);
    }
    previous = letter;
  }
  return words;
}

Purpose purpose_of_name(std::string_view name) {
  Purpose purpose = Purpose::Unknown;
  for (std::string& word : words_in(name)) {
    if (word.size() > 2 && std::tolower(word.back()) == 's' && !is_among(word, {"class"})) word.pop_back();
    if (is_among(word, {"label", "labelmap", "lbl", "mask", "seg", "segmentation", "semantic", "gt", "truth",
                        "groundtruth", "target", "annotation", "ann", "class", "classe", "y"})) {
      purpose = Purpose::Labels;
    } else if (is_among(word, {"image", "img",  "rgb",      "ct",      "x",      "feature", "embedding",
                               "coord", "xyz",  "depth",    "spacing", "affine", "origin",  "direction",
                               "shape", "size", "weight",   "count",   "box",    "boxe",    "bbox",
                               "bboxe", "name", "filename", "path"})) {
      purpose = Purpose::Input;
    }
  }
  return purpose;
}

bool is_image_folder(std::string_view name) {
  return is_among(name, {"images", "image", "img", "imgs", "img_dir", "jpegimages", "leftimg8bit", "imagestr",
                         "imagests", "imagesval"});
}

}  // namespace

bool ends_in(std::string_view path, Words suffixes) {
  const std::string name = lower_case(file_name_of(path));
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

Purpose purpose_of_array(std::string_view name) {
  const Purpose own = purpose_of_name(file_name_of(name));
  const Purpose group = purpose_of_name(file_name_of(folder_of(name)));
  if (own == Purpose::Unknown) return group;
  // `labels/img_7` may be either.
  return own == Purpose::Input && group == Purpose::Labels ? Purpose::Unknown : own;
}

Purpose purpose_of_path(std::string_view path) {
  for (std::string rest(path); rest.size() > 1; rest = folder_of(rest)) {
    if (is_image_folder(file_name_of(rest))) return Purpose::Input;
    if (purpose_of_name(file_name_of(rest)) == Purpose::Labels) return Purpose::Labels;
  }
  return Purpose::Unknown;
}

bool is_named_as_labels(std::string_view path) {
  const std::string folder = folder_of(path);
  return purpose_of_name(file_name_of(path)) == Purpose::Labels ||
         purpose_of_name(file_name_of(folder)) == Purpose::Labels;
}

bool is_jpeg(std::string_view path) { return ends_in(path, {".jpg", ".jpeg"}); }

bool is_picture(std::string_view path) {
  return is_jpeg(path) ||
         ends_in(path, {".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm",
                        ".tga", ".avif", ".dng", ".heic", ".heif", ".jp2", ".mpo"});
}

bool may_be_mask(std::string_view path) {
  return is_picture(path) || ends_in(path, {".npy", ".npz", ".npy.gz", ".nii", ".nii.gz", ".hdr", ".nrrd",
                                            ".nhdr", ".mha", ".mhd", ".h5", ".hdf5", ".hdf"});
}

bool cannot_hold_labels(std::string_view path) {
  const std::string_view name = file_name_of(path);
  const bool is_document =
      ends_in(path, {".txt"}) && is_among(name.substr(0, name.find('.')), {"readme", "license", "licence"});
  return is_document || is_class_list(path) ||
         is_among(name, {"readme", "license", "licence", "copying", "notice", "makefile", "dockerfile",
                         "thumbs.db", "dataset.json", "obj.data"}) ||
         ends_in(path, {".md",      ".rst",   ".pdf",
                        ".doc",     ".docx",  ".html",
                        ".htm",     ".bib",   ".url",
                        ".py",      ".pyc",   ".ipynb",
                        ".sh",      ".bat",   ".m",
                        ".c",       ".cpp",   ".cu",
                        ".h",       ".yaml",  ".yml",
                        ".toml",    ".cfg",   ".ini",
                        ".log",     ".cache", ".md5",
                        ".sha256",  ".tfw",   ".prj",
                        ".aux.xml", ".wav",   ".mp3",
                        ".flac",    ".mp4",   ".avi",
                        ".mov",     ".mkv",   ":zone.identifier"});
}

bool is_class_list(std::string_view path) {
  return is_among(file_name_of(path), {"classes.txt", "_darknet.labels"}) || ends_in(path, {".names"});
}

bool is_known_other_text(std::string_view path) {
  const std::string_view name = file_name_of(path);
  return is_among(name.substr(0, name.find('.')), {"classes", "labels", "readme", "license", "notes", "train",
                                                   "val", "valid", "test", "trainval", "requirements"});
}

}  // namespace cuwhy::data
