#include "report/encoding.h"

#include <rapidjson/encodedstream.h>

#include <array>
#include <memory>
#include <utility>

namespace cuwhy::report {
namespace {

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names the members of its streams.
struct ByteStream {
  using Ch = char;

  Pieces next;
  std::string_view piece = next();
  size_t taken = 0;
  std::array<char, 4> head = {'\n', '\n', '\n', '\n'};  // A file may be no more than its mark.

  const char* Peek4() {
    piece.copy(head.data(), head.size());
    return head.data();
  }

  char Take() {
    if (taken == piece.size() && !piece.empty()) {
      piece = next();
      taken = 0;
    }
    return piece.empty() ? '\0' : piece[taken++];
  }
};

struct TextSink {
  char* end;

  void Put(char byte) { *end++ = byte; }
};
// NOLINTEND(readability-identifier-naming)

class Decoder {
 public:
  explicit Decoder(Pieces bytes) : bytes_{std::move(bytes)} {}

  bool converts() const { return units_.GetType() != rapidjson::kUTF8; }

  std::string_view next() {
    // RapidJSON is always one unit ahead.
    if (bytes_.piece.empty()) return {};
    if (!converts())
      return std::exchange(started_, true) ? bytes_.next() : bytes_.piece.substr(bytes_.taken - 1);
    constexpr size_t kPieceSize = 16 << 10;
    constexpr size_t kLongestLetter = 4;
    constexpr unsigned kReplacement = 0xfffd;
    text_.resize(kPieceSize + kLongestLetter);
    TextSink sink{text_.data()};
    for (const char* const full = sink.end + kPieceSize; !bytes_.piece.empty() && sink.end < full;) {
      unsigned letter = 0;
      const bool is_valid = rapidjson::AutoUTF<unsigned>::Decode(units_, &letter);
      rapidjson::UTF8<>::Encode(sink, is_valid ? letter : kReplacement);
    }
    return {text_.data(), sink.end};
  }

 private:
  ByteStream bytes_;
  rapidjson::AutoUTFInputStream<unsigned, ByteStream> units_{bytes_};
  std::string text_;
  bool started_ = false;
};

}  // namespace

Pieces as_utf8(Pieces bytes) {
  return [decoder = std::make_shared<Decoder>(std::move(bytes))] { return decoder->next(); };
}

std::string_view as_utf8(std::string_view bytes, std::string& storage) {
  Decoder decoder([&] { return std::exchange(bytes, {}); });
  storage.clear();
  for (std::string_view piece; !(piece = decoder.next()).empty(); storage += piece) {
    if (!decoder.converts()) return piece;
  }
  return storage;
}

}  // namespace cuwhy::report
