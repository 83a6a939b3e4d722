// What a report is printed on: headings, source excerpts and labelled lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding/finding.h"
#include "report/labels.h"

namespace cuwhy::report {

enum class Ink : u8 { Red, Yellow, Cyan, Green, Blue, Bold };

// A page makes all text harmless and masks its secrets, so callers may hand it anything.
class Page {
 public:
  virtual ~Page() = default;

  // "error[hang]: message"
  virtual void heading(Ink ink, std::string_view label, std::string_view message) = 0;

  // The place, then its line of source with `caption` beside the underline, if the file can be read.
  virtual void source(Ink ink, const Location& place, std::string_view caption) = 0;

  // "  help: text", or nothing for empty text.
  virtual void line(std::string_view label, std::string_view text) = 0;

  // As many of the lines as it has room for.
  virtual void quote(std::string_view label, const std::vector<std::string>& lines) = 0;

  // The whole stack, if it has room for that.
  virtual void stack(const Finding&) {}

  virtual void histogram(const LabelSummary& summary) = 0;
  virtual void blank() = 0;
  virtual bool is_empty() const = 0;
  virtual size_t findings_in_full() const = 0;
};

// For a terminal, in colour or without.
class TextPage : public Page {
 public:
  TextPage(bool colour, bool quotes_source) : colour_(colour), quotes_source_(quotes_source) {}

  void heading(Ink ink, std::string_view label, std::string_view message) override;
  void source(Ink ink, const Location& place, std::string_view caption) override;
  void line(std::string_view label, std::string_view text) override;
  void quote(std::string_view label, const std::vector<std::string>& lines) override;
  void histogram(const LabelSummary& summary) override;
  void blank() override { text_ += '\n'; }
  bool is_empty() const override { return text_.empty(); }
  size_t findings_in_full() const override { return 10; }

  const std::string& text() const { return text_; }

 private:
  std::string paint(Ink ink, std::string_view text) const;

  bool colour_;
  bool quotes_source_;
  std::string text_;
};

}  // namespace cuwhy::report
