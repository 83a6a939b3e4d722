#include "inspect/triage/notebook.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "core/support/text.h"
#include "inspect/triage/pattern.h"

namespace cuwhy::triage {
namespace {

using Json = nlohmann::json;

// The parser holds one value at a time, such as a picture.
constexpr size_t kLongestValue = 32 << 20;
constexpr size_t kDeepest = 200;

class Reader : public Json::json_sax_t, public std::streambuf {
 public:
  Reader(const Source& json, const Sink& sink) : json_(json), sink_(sink) {}

  std::optional<Error> failure;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (is_output()) sink_("\n");
    key_ = name;
    return true;
  }

  bool string(string_t& text) override {
    since_value_ = 0;
    if (is_output()) sink_(text);
    if (key_ == "traceback") sink_("\n");
    return true;
  }

  bool parse_error(size_t position, const std::string&, const nlohmann::detail::exception&) override {
    if (!failure) failure = error("its notebook JSON is damaged at byte {}", position);
    return false;
  }

 private:
  bool is_output() const { return key_ == "text" || key_ == "text/plain" || key_ == "traceback"; }

  bool enter() {
    if (++depth_ > kDeepest) failure = error("its notebook JSON nests more than {} levels deep", kDeepest);
    return !failure;
  }

  bool leave() {
    --depth_;
    return true;
  }

  int_type underflow() override {
    const Result<std::string_view> piece = json_();
    if (!piece) failure = piece.error();
    if (since_value_ > kLongestValue) {
      failure = error("a value in its notebook JSON has more than {}", byte_size(kLongestValue));
    }
    if (failure || piece->empty()) return traits_type::eof();
    since_value_ += piece->size();
    char* const start = const_cast<char*>(piece->data());
    setg(start, start, start + piece->size());
    return traits_type::to_int_type(*start);
  }

  const Source& json_;
  const Sink& sink_;
  std::string key_;
  size_t depth_ = 0;
  size_t since_value_ = 0;
};

}  // namespace

bool is_notebook(std::string_view head) {
  static const Pattern start(R"re(\s*\{\s*"(?:cells|nbformat|metadata"(?s:.*)"kernelspec)")re");
  return start.starts(head);
}

Result<> read_notebook(const Source& json, const Sink& sink) {
  Reader reader(json, sink);
  std::istream stream(&reader);
  Json::sax_parse(stream, &reader);
  return reader.failure ? *reader.failure : Result<>();
}

}  // namespace cuwhy::triage
