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
  std::string& text;

  void Put(char byte) { text += byte; }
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
    constexpr size_t kPieceSize = 256 << 10;
    text_.clear();
    for (TextSink sink{text_}; !bytes_.piece.empty() && text_.size() < kPieceSize;) {
      if (!rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(units_, sink))
        text_ += "\ufffd";
    }
    return text_;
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
