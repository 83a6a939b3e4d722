#include "report/signature.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "report/pattern.h"

namespace cuwhy::report {
namespace {

constexpr std::streamoff kBytesAtEachEnd = 1024;

struct Signature {
  Pattern head;
  Pattern tail;
};

}  // namespace

bool is_report_or_gone(const std::string& path) {
  // Users' scripts write over the reports of earlier versions, so a signature may be added but never removed.
  static const std::array<Signature, 3> signatures = {{
      {Pattern(
           R"re(\{\s*"schema": ?\d+,\s*"version": ?"[^"]+",\s*"verdict": ?"(?:clean|incomplete|findings)")re"),
       Pattern("")},
      {Pattern("### cuwhy: [a-z0-9-]+\n\n```"), Pattern("\n\n(?:By `cuwhy |Run by cuwhy ).*\n$")},
      {Pattern("<!doctype html>\n<html lang=en>\n(?:<meta .*\n)+<title>cuwhy: "),
       Pattern("</footer>\n</html>\n$")},
  }};
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) return errno == ENOENT;
  const std::streamoff size = std::clamp<std::streamoff>(file.tellg(), 0, kBytesAtEachEnd);
  std::string head(size, '\0');
  std::string tail(size, '\0');
  file.seekg(-size, std::ios::end).read(tail.data(), size);
  file.seekg(0).read(head.data(), size);
  const bool is_signed = std::ranges::any_of(
      signatures, [&](const Signature& each) { return each.head.starts(head) && each.tail.is_in(tail); });
  // Someone may have gathered several in one file.
  return is_signed && (!head.starts_with('{') || nlohmann::json::accept(file.seekg(0)));
}

}  // namespace cuwhy::report
