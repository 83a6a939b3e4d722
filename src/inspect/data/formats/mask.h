// Mask files, read to the values that PIL, NumPy, nibabel and their like give.
#pragma once

#include <string_view>
#include <vector>

#include "inspect/data/formats/bytes.h"
#include "inspect/data/label.h"

namespace cuwhy::data {

inline constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";

// A colour is a u32, 0xRRGGBB.
enum class Element : u8 { Unsigned, Signed, Float, Colour };

struct Mask {
  const char* data = nullptr;  // In the file's bytes or in the workspace; not aligned.
  std::vector<u64> shape;
  Element element = Element::Unsigned;
  u8 width = 1;  // Bytes of an element.
  bool big_endian = false;
  bool column_major = false;
  double slope = 1;
  double intercept = 0;
  u8 channels = 1;         // Of the image in the file. Unless it is in colour, the mask holds the first.
  u8 stretch = 1;          // What PIL multiplies grey levels of 2 and 4 bits by.
  bool in_alpha = false;   // The other channels are blank, so it holds the last.
  std::string_view lossy;  // The format's name, if it changes values.
  std::string palette;     // Red, green and blue for each index.
  bool through_palette = false;  // A value is its colour's red, not its index.

  bool has_grey_palette() const;
  // Floats were stored as finely scaled integers, so a whole number comes back up to one step off.
  bool is_quantised() const { return element != Element::Float && std::abs(slope) < 0.01; }
  u64 size() const;
  u64 bits_at(u64 offset) const;
  Label value_of(u64 bits) const;
  Label value_at(u64 offset) const { return value_of(bits_at(offset)); }
  // As one would index the array in Python.
  std::vector<i64> index_of(u64 offset) const;
  // The lengths of the axes, the one along which memory runs first, without those of length 1.
  std::vector<u64> axes_in_memory() const;
};

struct Workspace {
  Buffer file;
  Buffer packed;
  Buffer unpacked;
  Buffer pixels;
  std::string text;
};

// Whether a file that starts like this is of a format that is read. ZIP and gzip may hold anything.
bool starts_as_mask(std::string_view head);

// Tells the format from the content. A header's data file is looked for beside `path`.
Result<Mask> read_mask(std::string_view bytes, const std::string& path, Workspace& workspace);

Result<Mask> read_png(std::string_view bytes, Workspace& workspace);
Result<Mask> read_jpeg(std::string_view bytes, Workspace& workspace);
Result<Mask> read_tiff(std::string_view bytes, Workspace& workspace);
Result<Mask> read_bmp(std::string_view bytes, Workspace& workspace);
Result<Mask> read_gif(std::string_view bytes, Workspace& workspace);
Result<Mask> read_webp(std::string_view bytes, Workspace& workspace);
Result<Mask> read_pnm(std::string_view bytes, Workspace& workspace);
Result<Mask> read_nrrd(std::string_view bytes, const std::string& path, Workspace& workspace);
Result<Mask> read_metaimage(std::string_view bytes, const std::string& path, Workspace& workspace);
Result<Mask> read_npy(std::string_view bytes);
Result<Mask> read_nifti(std::string_view bytes);

// Gives `mask`, whose shape and width are set, its elements from the start of `bytes`.
Result<Mask> with_data(Mask mask, std::string_view bytes);

// Makes one plane of an image of `mask.channels` samples a pixel, each `step` bytes from the next.
void merge_channels(Mask& mask, const u8* samples, size_t step, Buffer& buffer);

// "(128, 0, 0)".
std::string colour_text(Label colour);

}  // namespace cuwhy::data
