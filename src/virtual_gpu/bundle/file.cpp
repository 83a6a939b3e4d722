#include "virtual_gpu/bundle/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

#include "core/support/text.h"
#include "virtual_gpu/bundle/limits.h"

namespace cuwhy::bundle {
namespace {

// As PNG's, it shows a transfer that took the file for text.
constexpr std::string_view kMagic =
    "\x89"
    "cuwhy\r\n";
constexpr u32 kVersion = 1;
constexpr size_t kChunk = 1 << 20;
constexpr int kCompressionLevel = 1;

struct Header {
  std::array<char, 8> magic{};
  u32 version = 0;
  u32 checksum = 0;  // CRC-32 of the frame, and then of the three sizes.
  u64 frame_size = 0;
  u64 manifest_size = 0;
  u64 data_size = 0;
};
static_assert(sizeof(Header) == 40 && std::endian::native == std::endian::little);

using File = std::unique_ptr<std::FILE, decltype(&std::fclose)>;

// Within this file, a failure is thrown as an Error.
void require_io(bool succeeded) {
  if (!succeeded) throw Error{std::strerror(errno)};
}

u32 extend_checksum(u32 checksum, const void* bytes, size_t size) {
  return crc32_z(checksum, static_cast<const Bytef*>(bytes), size);
}

u32 finish_checksum(u32 of_frame, const Header& header) {
  const std::array sizes = {header.frame_size, header.manifest_size, header.data_size};
  return extend_checksum(of_frame, sizes.data(), sizeof sizes);
}

template <class Use>
void for_each_chunk(std::FILE* file, Use use) {
  std::vector<u8> chunk(kChunk);
  while (const size_t size = std::fread(chunk.data(), 1, chunk.size(), file)) use(chunk.data(), size);
  require_io(std::ferror(file) == 0);
}

class FrameWriter {
 public:
  FrameWriter(std::FILE* file, Header& header) : file_(file), header_(header) {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  }

  void add(const void* bytes, size_t size, ZSTD_EndDirective mode = ZSTD_e_continue) {
    ZSTD_inBuffer in{bytes, size, 0};
    size_t pending = 0;
    do {
      ZSTD_outBuffer out{chunk_.data(), chunk_.size(), 0};
      pending = ZSTD_compressStream2(context_.get(), &out, &in, mode);
      if (ZSTD_isError(pending) != 0) throw Error{ZSTD_getErrorName(pending)};
      require_io(std::fwrite(chunk_.data(), 1, out.pos, file_) == out.pos);
      header_.checksum = extend_checksum(header_.checksum, chunk_.data(), out.pos);
      header_.frame_size += out.pos;
    } while (in.pos < in.size || (mode == ZSTD_e_end && pending != 0));
  }

 private:
  std::FILE* file_;
  Header& header_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<u8> chunk_ = std::vector<u8>(kChunk);
};

Header fill(std::FILE* file, std::string_view manifest, const std::string& data_path) {
  const File data(std::fopen(data_path.c_str(), "re"), std::fclose);
  require_io(data && std::fseek(file, sizeof(Header), SEEK_SET) == 0);
  Header header{.version = kVersion, .manifest_size = manifest.size()};
  std::ranges::copy(kMagic, header.magic.begin());
  FrameWriter frame(file, header);
  frame.add(manifest.data(), manifest.size());
  for_each_chunk(data.get(), [&](const u8* bytes, size_t size) {
    frame.add(bytes, size);
    header.data_size += size;
  });
  frame.add(nullptr, 0, ZSTD_e_end);
  header.checksum = finish_checksum(header.checksum, header);
  require_io(std::fseek(file, 0, SEEK_SET) == 0 && std::fwrite(&header, sizeof header, 1, file) == 1 &&
             std::fflush(file) == 0 && fsync(fileno(file)) == 0);
  return header;
}

class FrameReader {
 public:
  explicit FrameReader(std::FILE* file) : file_(file) {
    if (!context_) throw std::bad_alloc();
    require_io(std::fseek(file, sizeof(Header), SEEK_SET) == 0);
  }

  // Its pages are touched only as far as the frame really goes, whatever the header claims.
  template <class Bytes>
  Bytes take(u64 size) {
    Bytes bytes;
    bytes.reserve(size);
    while (bytes.size() < size) {
      const size_t step = std::min<u64>(kChunk, size - bytes.size());
      bytes.resize(bytes.size() + step);
      if (read(&bytes[bytes.size() - step], step) < step)
        throw error("it unpacks to less than its header says");
    }
    return bytes;
  }

  void require_end() {
    u8 extra = 0;
    if (read(&extra, 1) != 0) throw error("it unpacks to more than its header says");
  }

 private:
  size_t read(void* bytes, size_t size) {
    ZSTD_outBuffer out{bytes, size, 0};
    while (out.pos < size) {
      if (in_.pos == in_.size) in_ = {chunk_.data(), std::fread(chunk_.data(), 1, chunk_.size(), file_), 0};
      const size_t before = out.pos;
      const size_t status = ZSTD_decompressStream(context_.get(), &out, &in_);
      if (ZSTD_isError(status) != 0) throw error("it cannot be unpacked: {}", ZSTD_getErrorName(status));
      if (in_.size == 0 && out.pos == before) break;
    }
    return out.pos;
  }

  std::FILE* file_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<u8> chunk_ = std::vector<u8>(kChunk);
  ZSTD_inBuffer in_{};
};

void check_magic(std::string_view start) {
  if (start.empty()) throw error("it is empty");
  if (kMagic.starts_with(start.substr(0, kMagic.size()))) return;
  if (start.starts_with("PK") || start.starts_with("\x1f\x8b"))
    throw error("it is an archive; unpack it first");
  if (start.find("cuwhy\r") != std::string_view::npos || start.find("cuwhy\n") != std::string_view::npos)
    throw error("it was changed as if it were text; copy it again in binary mode, or inside a zip file");
  throw error("it is not a cuwhy bundle");
}

Header read_header(std::FILE* file, u64 file_size) {
  std::array<char, sizeof(Header)> start{};
  const size_t size = std::fread(start.data(), 1, start.size(), file);
  require_io(std::ferror(file) == 0);
  check_magic({start.data(), size});
  if (size < sizeof(Header)) throw error("it is cut short, within its header");
  const auto header = std::bit_cast<Header>(start);
  if (header.version != kVersion) {
    throw error("its format has version {}, and this cuwhy reads version {}{}", header.version, kVersion,
                header.version > kVersion ? "; use a newer cuwhy" : "");
  }
  if (header.manifest_size > kLongestManifest || header.data_size > kMostData ||
      header.frame_size > ZSTD_COMPRESSBOUND(kLongestManifest + kMostData)) {
    throw error("its header claims more than a bundle may hold: {} of manifest and {} of data",
                byte_size(kLongestManifest), byte_size(kMostData));
  }
  const u64 whole = sizeof(Header) + header.frame_size;
  if (file_size < whole) throw error("it is cut short: it has {} of its {} bytes", file_size, whole);
  if (file_size > whole) throw error("it has {} after its end", counted(file_size - whole, "extra byte"));
  return header;
}

}  // namespace

Result<BundleFile> write_file(const std::string& folder, std::string_view stem, std::string_view manifest,
                              const std::string& data_path) {
  if (manifest.size() > kLongestManifest)
    return error("its manifest would be over {}", byte_size(kLongestManifest));
  std::string unfinished = folder + "/.unfinished-XXXXXX";
  const int descriptor = mkostemp(unfinished.data(), O_CLOEXEC);
  if (descriptor < 0) return Error{std::strerror(errno)};
  try {
    const File file(fdopen(descriptor, "w"), std::fclose);
    require_io(file != nullptr);
    const Header header = fill(file.get(), manifest, data_path);
    const std::string path = fmt::format("{}/{}-{:08x}.cuwhy", folder, stem, header.checksum);
    require_io(std::rename(unfinished.c_str(), path.c_str()) == 0);
    return BundleFile{.path = path, .size = sizeof header + header.frame_size};
  } catch (const Error& failure) {
    unlink(unfinished.c_str());
    return failure;
  }
}

Result<Contents> read_file(const std::string& path) try {
  // Before it is opened, since opening a pipe would wait.
  struct stat status {};
  require_io(stat(path.c_str(), &status) == 0);
  if (S_ISDIR(status.st_mode)) return error("it is a folder; name one of the .cuwhy files in it");
  if (!S_ISREG(status.st_mode)) return error("it is not a regular file");
  const File file(std::fopen(path.c_str(), "re"), std::fclose);
  require_io(file != nullptr);
  const Header header = read_header(file.get(), status.st_size);
  u32 checksum = 0;
  for_each_chunk(file.get(),
                 [&](const u8* bytes, size_t size) { checksum = extend_checksum(checksum, bytes, size); });
  if (finish_checksum(checksum, header) != header.checksum)
    return error("its checksum is wrong, so it was damaged or edited");
  FrameReader frame(file.get());
  Contents contents{frame.take<std::string>(header.manifest_size),
                    frame.take<std::vector<u8>>(header.data_size)};
  frame.require_end();
  return contents;
} catch (const Error& failure) {
  return failure;
} catch (const std::bad_alloc&) {
  return error("there is not enough memory to unpack it");
}

}  // namespace cuwhy::bundle
