// Regular expressions for logs and other text of the user's.
#pragma once

#include <re2/re2.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace cuwhy::report {

// It matches bytes, since a log need not be valid UTF-8, and takes linear time whatever the log holds.
class Pattern {
 public:
  explicit Pattern(const std::string& expression) : compiled_(expression, RE2::Latin1) {
    if (!compiled_.ok()) throw std::logic_error("bad pattern " + expression + ": " + compiled_.error());
  }

  // Each of these stores the groups in `parts`.
  template <class... Parts>
  bool is_in(std::string_view text, Parts*... parts) const {
    return RE2::PartialMatch(text, compiled_, parts...);
  }

  template <class... Parts>
  bool starts(std::string_view text, Parts*... parts) const {
    re2::StringPiece rest(text);
    return RE2::Consume(&rest, compiled_, parts...);
  }

  // Drops `text` up to the end of the next match.
  template <class... Parts>
  bool take_from(std::string_view& text, Parts*... parts) const {
    re2::StringPiece rest(text);
    if (!RE2::FindAndConsume(&rest, compiled_, parts...)) return false;
    text.remove_prefix(text.size() - rest.size());
    return true;
  }

  bool replace_in(std::string& text, std::string_view replacement) const {
    return RE2::GlobalReplace(&text, compiled_, replacement) > 0;
  }

 private:
  RE2 compiled_;
};

}  // namespace cuwhy::report
