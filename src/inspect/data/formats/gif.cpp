// GIF through giflib, to the palette's indices.
#include <gif_lib.h>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {
namespace {

int take_bytes(GifFileType* gif, GifByteType* out, int size) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t got = rest.copy(reinterpret_cast<char*>(out), size);
  rest.remove_prefix(got);
  return static_cast<int>(got);
}

Error damaged() { return {"its GIF data is damaged or cut short"}; }

// False at the end of the file. What a frame does not cover has its transparent index, as in PIL.
Result<bool> find_frame(GifFileType* gif, u8& background) {
  for (GifRecordType record{}; DGifGetRecordType(gif, &record) == GIF_OK;) {
    if (record != EXTENSION_RECORD_TYPE) return record == IMAGE_DESC_RECORD_TYPE;
    int code = 0;
    GifByteType* block = nullptr;
    if (DGifGetExtension(gif, &code, &block) != GIF_OK) break;
    GraphicsControlBlock control{};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      background = std::max(control.TransparentColor, 0);
    while (block != nullptr) {
      if (DGifGetExtensionNext(gif, &block) != GIF_OK) return damaged();
    }
  }
  return damaged();
}

bool read_rows(GifFileType* gif, u64 width, u8* pixels) {
  using Passes = std::vector<std::pair<int, int>>;  // The first row, and the step.
  const GifImageDesc& frame = gif->Image;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int row = first; row < frame.Height; row += step) {
      if (DGifGetLine(gif, pixels + (frame.Top + row) * width + frame.Left, frame.Width) != GIF_OK)
        return false;
    }
  }
  return true;
}

}  // namespace

Result<Mask> read_gif(std::string_view bytes, Workspace& workspace) {
  const auto close = [](GifFileType* gif) { DGifCloseFile(gif, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&bytes, take_bytes, nullptr));
  if (!gif) return damaged();
  u8 background = 0;
  const Result<bool> found = find_frame(gif.get(), background);
  if (!found || !*found || DGifGetImageDesc(gif.get()) != GIF_OK) return damaged();
  const GifImageDesc& frame = gif->Image;
  if (frame.Width <= 0 || frame.Height <= 0) return damaged();
  const u64 width = std::max(gif->SWidth, frame.Left + frame.Width);
  const u64 height = std::max(gif->SHeight, frame.Top + frame.Height);
  Mask mask{.shape = {height, width}};
  if (mask.size() > kLargestData) return too_large();
  u8* pixels = workspace.pixels.reset(mask.size());
  if (!read_rows(gif.get(), width, pixels)) return damaged();
  // Only now, so that a damaged file costs no memory.
  for (u64 row = 0; row < height; ++row) {
    u8* start = pixels + row * width;
    const bool is_covered = row - frame.Top < static_cast<u64>(frame.Height);
    std::fill(start, start + frame.Left, background);
    std::fill(start + frame.Left + (is_covered ? frame.Width : 0), start + width, background);
  }
  if (const ColorMapObject* colours = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap)
    mask.palette = text_of(&colours->Colors->Red, sizeof(GifColorType) * colours->ColorCount);
  if (const Result<bool> more = find_frame(gif.get(), background); more && *more)
    return Error{"it is an animation, not one mask"};
  mask.data = reinterpret_cast<const char*>(pixels);
  return mask;
}

}  // namespace cuwhy::data
