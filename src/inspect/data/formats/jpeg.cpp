#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {
namespace {

constexpr int kMostScans = 500;  // Each scan of a progressive file goes over the whole image.
// Huffman coding spends a bit on each block of 64 pixels, and libjpeg would make up the blocks that are
// missing.
constexpr u64 kMostPixelsOfByte = 512;
constexpr u64 kCheapPixels = 1 << 24;

// libjpeg fails by a jump, so no function that it can leave holds an object with a destructor.
struct Decoder {
  jpeg_decompress_struct state{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  std::jmp_buf escape{};
  std::array<char, JMSG_LENGTH_MAX> message{"it has too many scans"};

  ~Decoder() { jpeg_destroy_decompress(&state); }
};

Decoder& decoder_of(j_common_ptr state) { return *static_cast<Decoder*>(state->client_data); }

[[noreturn]] void fail(j_common_ptr state) {
  state->err->format_message(state, decoder_of(state).message.data());
  std::longjmp(decoder_of(state).escape, 1);
}

void warn(j_common_ptr state, int) {
  if (state->err->msg_code == JWRN_JPEG_EOF) fail(state);
}

void limit_scans(j_common_ptr state) {
  if (decoder_of(state).state.input_scan_number > kMostScans) std::longjmp(decoder_of(state).escape, 1);
}

bool read_header(Decoder& decoder, std::string_view bytes) {
  decoder.state.err = jpeg_std_error(&decoder.errors);
  decoder.state.client_data = &decoder;
  decoder.errors.error_exit = fail;
  decoder.errors.emit_message = warn;
  decoder.progress.progress_monitor = limit_scans;
  if (setjmp(decoder.escape) != 0) return false;
  jpeg_create_decompress(&decoder.state);
  decoder.state.progress = &decoder.progress;
  jpeg_mem_src(&decoder.state, reinterpret_cast<const u8*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder.state, TRUE);
  return true;
}

bool read_rows(Decoder& decoder, u8* pixels) {
  if (setjmp(decoder.escape) != 0) return false;
  jpeg_decompress_struct& state = decoder.state;
  jpeg_start_decompress(&state);
  while (state.output_scanline < state.output_height) {
    u8* row = pixels + u64{state.output_scanline} * state.output_width * state.output_components;
    jpeg_read_scanlines(&state, &row, 1);
  }
  return true;
}

}  // namespace

Result<Mask> read_jpeg(std::string_view bytes, Workspace& workspace) {
  Decoder decoder;
  const auto damaged = [&] { return error("its JPEG data is damaged: {}", decoder.message.data()); };
  if (!read_header(decoder, bytes)) return damaged();
  Mask mask{.shape = {decoder.state.image_height, decoder.state.image_width},
            .channels = static_cast<u8>(decoder.state.num_components),
            .lossy = "JPEG"};
  if (mask.channels != 1 && mask.channels != 3) return Error{"it is a JPEG file in neither grey nor RGB"};
  if (mask.size() * mask.channels > kLargestData) return too_large();
  if (mask.size() > std::max(kCheapPixels, kMostPixelsOfByte * bytes.size()))
    return Error{"its JPEG data is far too short for the size that it claims"};
  u8* pixels = workspace.pixels.reset(mask.size() * mask.channels);
  if (!read_rows(decoder, pixels)) return damaged();
  mask.data = reinterpret_cast<const char*>(pixels);
  if (mask.channels > 1) merge_channels(mask, pixels, 1, workspace.unpacked);
  return mask;
}

}  // namespace cuwhy::data
