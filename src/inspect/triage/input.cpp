#include "inspect/triage/input.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "core/support/integers.h"
#include "inspect/triage/notebook.h"
#include "report/encoding.h"

namespace cuwhy::triage {
namespace {

using Piece = Result<std::string_view>;

constexpr size_t kPieceSize = 256 << 10;
constexpr size_t kHeadSize = 4096;

// The start of the stream, which `source` will still give.
std::string peek(Source& source) {
  std::string head;
  std::optional<Piece> last;
  while (head.size() < kHeadSize && !last) {
    Piece piece = source();
    if (piece && !piece->empty()) {
      head += *piece;
    } else {
      last = std::move(piece);
    }
  }
  std::string start = head.substr(0, kHeadSize);
  source = [rest = std::move(source), head = std::move(head), last, replayed = false]() mutable -> Piece {
    if (!std::exchange(replayed, true) && !head.empty()) return std::string_view(head);
    return last ? *last : rest();
  };
  return start;
}

class Gunzip {
 public:
  explicit Gunzip(Source packed) : packed_(std::move(packed)) { inflateInit2(&stream_, MAX_WBITS + 16); }
  Gunzip(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  Piece next() {
    // Real logs, even of one line repeated, shrink less than this.
    constexpr u64 kBombSize = u64{256} << 20;
    constexpr u64 kBombRatio = 700;
    if (unpacked_ > kBombSize && unpacked_ / kBombRatio > fetched_ - stream_.avail_in) {
      return error("its gzip data grows more than {} times, which no log does", kBombRatio);
    }
    size_t size = 0;
    while (size == 0) {
      if (status_ != Z_OK && status_ != Z_STREAM_END && status_ != Z_BUF_ERROR) {
        return error("its gzip data is damaged");
      }
      const bool has_more_output = status_ == Z_OK && stream_.avail_out == 0;
      if (stream_.avail_in == 0 && !has_more_output) {
        Piece piece = packed_();
        if (!piece || (piece->empty() && status_ == Z_STREAM_END)) return piece;
        if (piece->empty()) return error("its gzip data is cut short");
        stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece->data()));
        stream_.avail_in = piece->size();
        fetched_ += piece->size();
      }
      // Appending to a .gz file adds another stream.
      if (status_ == Z_STREAM_END) inflateReset(&stream_);
      stream_.next_out = reinterpret_cast<Bytef*>(text_.data());
      stream_.avail_out = text_.size();
      status_ = inflate(&stream_, Z_NO_FLUSH);
      size = text_.size() - stream_.avail_out;
    }
    unpacked_ += size;
    return std::string_view(text_.data(), size);
  }

 private:
  Source packed_;
  z_stream stream_{};
  int status_ = Z_BUF_ERROR;
  u64 fetched_ = 0;
  u64 unpacked_ = 0;
  std::string text_ = std::string(kPieceSize, 0);
};

// A failure of `bytes` is given after the text that came before it.
Source decoded(Source bytes) {
  auto failure = std::make_shared<std::optional<Error>>();
  report::Pieces text = report::as_utf8([bytes = std::move(bytes), failure] {
    const Piece piece = bytes();
    if (!piece) *failure = piece.error();
    return piece ? *piece : std::string_view();
  });
  return [text = std::move(text), failure]() -> Piece {
    const std::string_view piece = text();
    if (piece.empty() && *failure) return **failure;
    return piece;
  };
}

Result<> check_is_text(std::string_view head) {
  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"\x89PNG", "an image; paste the log's text instead"},
      {"\xff\xd8\xff", "an image; paste the log's text instead"},
      {"%PDF-", "a PDF file; paste the log's text instead"},
      {"PK\x03\x04", "a zip archive; unpack it first"},
      {"\x1f\x8b", "packed with gzip twice; unpack it first"},
      {"\xfd\x37zXZ", "packed with xz; pipe `xzcat` of it into `cuwhy triage`"},
      {"\x28\xb5\x2f\xfd", "packed with zstd; pipe `zstdcat` of it into `cuwhy triage`"},
      {"BZh91AY", "packed with bzip2; pipe `bzcat` of it into `cuwhy triage`"},
      {"\177ELF", "a program or a core dump, not a log"},
  };
  for (const auto& [mark, what] : kOthers) {
    if (head.starts_with(mark)) return error("it is {}", what);
  }
  const size_t controls = std::ranges::count_if(
      head, [](char byte) { return (byte > 0 && byte < '\a') || (byte > '\r' && byte < '\x1b'); });
  if (controls > 4 && controls > head.size() / 32) return error("it is binary data, not a log");
  return {};
}

}  // namespace

Source file_source(int descriptor) {
  return [descriptor, buffer = std::string(kPieceSize, 0)]() mutable -> Piece {
    ssize_t size = 0;
    do {
      size = read(descriptor, buffer.data(), buffer.size());
    } while (size < 0 && errno == EINTR);
    if (size < 0) return error("{}", std::strerror(errno));
    return std::string_view(buffer.data(), size);
  };
}

Result<> read_text(Source bytes, const Sink& sink) {
  Source source = std::move(bytes);
  if (peek(source).starts_with("\x1f\x8b")) {
    source = [gunzip = std::make_shared<Gunzip>(std::move(source))] { return gunzip->next(); };
    peek(source);  // The first piece must hold a whole byte order mark.
  }
  source = decoded(std::move(source));
  const std::string head = peek(source);
  if (Result<> text = check_is_text(head); !text) return text;
  if (is_notebook(head)) return read_notebook(source, sink);
  for (bool is_first = true;; is_first = false) {
    const Piece piece = source();
    if (!piece) return piece.error();
    if (piece->empty()) return is_first ? error("it is empty") : Result<>();
    sink(*piece);
  }
}

}  // namespace cuwhy::triage
