// Triages a log that arrives in two pieces, and prints the report in every form.
#include "inspect/triage/triage.h"
#include "target.h"

namespace cuwhy::fuzz {
namespace {

void read_log(Input input) {
  const auto pieces = [rest = as_text(input),
                       size = input.size() / 2 + 1]() mutable -> Result<std::string_view> {
    const std::string_view piece = rest.substr(0, size);
    rest.remove_prefix(piece.size());
    return piece;
  };
  const report::Report report = triage::triage({{"log", pieces}});
  for (const auto render : {report::render_json, report::render_markdown, report::render_html})
    touch(render(report));
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_log)
