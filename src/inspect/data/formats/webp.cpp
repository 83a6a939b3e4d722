#include <webp/decode.h>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {

Result<Mask> read_webp(std::string_view bytes, Workspace& workspace) {
  constexpr int kLossy = 1;
  const Error damaged{"its WebP data is damaged or cut short"};
  const auto* data = reinterpret_cast<const u8*>(bytes.data());
  WebPBitstreamFeatures image{};
  if (WebPGetFeatures(data, bytes.size(), &image) != VP8_STATUS_OK) return damaged;
  if (image.has_animation != 0) return Error{"it is an animation, not one mask"};
  Mask mask{.shape = {static_cast<u64>(image.height), static_cast<u64>(image.width)},
            .channels = static_cast<u8>(image.has_alpha != 0 ? 4 : 3),
            .lossy = image.format == kLossy ? "lossy WebP" : ""};
  const u64 size = mask.size() * mask.channels;
  if (size > kLargestData) return too_large();
  u8* pixels = workspace.pixels.reset(size);
  const auto decode = image.has_alpha != 0 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(data, bytes.size(), pixels, size, image.width * mask.channels) == nullptr) return damaged;
  merge_channels(mask, pixels, 1, workspace.unpacked);
  return mask;
}

}  // namespace cuwhy::data
