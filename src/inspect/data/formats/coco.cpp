// A stream of events, because COCO's own files have half a gigabyte, nearly all of it polygons.
#include "inspect/data/formats/coco.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "inspect/data/label.h"
#include "report/labels.h"

namespace cuwhy::data {
namespace {

using rapidjson::SizeType;

constexpr size_t kDeepest = 64;
constexpr size_t kLongestText = 200;
constexpr size_t kMostCategories = 1 << 20;  // That are listed, that are used, or of one annotation.

// Lets the handler ask where the parser is; rapidjson works on a copy of its own streams.
struct Stream : rapidjson::StringStream {
  using rapidjson::StringStream::StringStream;
};

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  explicit Handler(const Stream& stream) : stream_(stream) {}

  bool Null() { return scalar("null", false); }
  bool Bool(bool value) { return scalar(value ? "true" : "false", false); }
  bool RawNumber(const char* text, SizeType size, bool) { return scalar({text, size}, true); }

  bool String(const char* text, SizeType size, bool) {
    if (key_ == Field::Other) return true;
    const std::string_view value(text, std::min<size_t>(size, kLongestText));
    if (key_ == Field::Name) name_ = value;
    return scalar(fmt::format("\"{}\"", value), false);
  }

  bool Key(const char* text, SizeType size, bool) {
    const std::string_view key(text, size);
    key_ = Field::Other;
    if (depth_ == 1) section_ = key;
    if (depth_ == 3) in_segments_ = key == "segments_info";
    if (!in_annotations_ && !in_categories_) return true;
    if (key == "category_id" && (depth_ == 3 || (depth_ == 5 && in_segments_))) key_ = Field::Category;
    if (depth_ != 3) return true;
    if (key == "id") key_ = Field::Id;
    if (key == "image_id") key_ = Field::Image;
    if (key == "name") key_ = Field::Name;
    if (key == "segments_info" || key == "caption") needs_category_ = false;
    return true;
  }

  bool StartObject() {
    if (depth_ == 2) {
      id_ = image_ = {.text = "missing"};
      name_.clear();
      used_.clear();
      needs_category_ = true;
      start_ = stream_.Tell();
    }
    return descend("an object");
  }

  bool EndObject(SizeType) {
    if (--depth_ != 2) return true;
    if (in_categories_) file.categories.push_back({id_, name_});
    if (in_annotations_) end_annotation();
    return !has_too_many();
  }

  bool StartArray() {
    if (depth_ == 1) {
      in_annotations_ = section_ == "annotations";
      in_categories_ = section_ == "categories";
      has_images_ = has_images_ || section_ == "images";
      has_categories_ = has_categories_ || in_categories_;
      file.is_coco = file.is_coco || (has_images_ && has_categories_);
    }
    return descend("a list");
  }

  bool EndArray(SizeType) {
    if (--depth_ == 1) in_annotations_ = in_categories_ = false;
    return true;
  }

  bool has_too_many() const {
    return std::max({file.categories.size(), file.uses.size(), used_.size()}) > kMostCategories;
  }

  CocoFile file;

 private:
  enum class Field : u8 { Other, Category, Id, Image, Name };

  bool descend(std::string_view what) { return scalar(what, false) && ++depth_ <= kDeepest; }

  bool scalar(std::string_view text, bool is_number) {
    if (key_ == Field::Other) return true;
    CocoId id;
    id.is_number = is_number && std::from_chars(text.begin(), text.end(), id.number).ec == std::errc{} &&
                   std::isfinite(id.number);
    if (!id.is_number) id = {.text = std::string(text.substr(0, kLongestText))};
    if (key_ == Field::Id) id_ = id;
    if (key_ == Field::Image) image_ = id;
    if (key_ == Field::Category) used_.emplace_back(id, stream_.Tell());
    key_ = Field::Other;
    return !has_too_many();
  }

  void end_annotation() {
    file.is_coco = file.is_coco || !used_.empty();
    if (used_.empty() && needs_category_) used_.emplace_back(CocoId{.text = "missing"}, start_);
    for (const auto& [category, offset] : used_) {
      CocoUse& use = file.uses[category];
      if (use.count == 0) use = {0, annotations_, offset, id_.spelled(), image_.spelled()};
      ++use.count;
    }
    ++annotations_;
  }

  const Stream& stream_;
  size_t depth_ = 0;
  std::string section_;
  bool in_annotations_ = false;
  bool in_categories_ = false;
  bool in_segments_ = false;
  bool has_images_ = false;
  bool has_categories_ = false;
  u64 annotations_ = 0;
  Field key_ = Field::Other;
  // Of the annotation or category that is open:
  CocoId id_;
  CocoId image_;
  std::string name_;
  std::vector<std::pair<CocoId, u64>> used_;
  bool needs_category_ = false;
  u64 start_ = 0;
};

}  // namespace

bool CocoId::operator<(const CocoId& other) const {
  return std::tie(other.is_number, number, text) < std::tie(is_number, other.number, other.text);
}

std::string CocoId::spelled() const { return is_number ? label_text(number) : text; }

Result<CocoFile> read_coco(std::string_view text) {
  Stream stream(text.data());
  Handler handler(stream);
  // Python's json writes NaN.
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, handler);
  if (!result.IsError()) return std::move(handler.file);
  if (handler.has_too_many())
    return error("it has more than the limit of {} categories", report::grouped(kMostCategories));
  if (result.Code() == rapidjson::kParseErrorTermination)
    return error("it is nested more than {} levels deep", kDeepest);
  if (result.Offset() >= text.size()) return Error{text.empty() ? "it is empty" : "its JSON is cut short"};
  std::string_view reason = rapidjson::GetParseError_En(result.Code());
  reason.remove_suffix(1);
  return error("it is not valid JSON at line {}: {}",
               std::ranges::count(text.substr(0, result.Offset()), '\n') + 1, reason);
}

}  // namespace cuwhy::data
