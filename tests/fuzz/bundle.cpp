// Reads a bundle. Its checksum stops nearly all changes, so the input is also tried as manifest, NUL and
// data.
#include <nlohmann/json.hpp>

#include "target.h"
#include "virtual_gpu/bundle/file.h"
#include "virtual_gpu/bundle/kernel.h"
#include "virtual_gpu/bundle/manifest.h"

namespace cuwhy::fuzz {
namespace {

// A launch takes as long as its grid is large.
bool has_large_grid(std::string_view manifest) try {
  const Json json = Json::parse(manifest);
  double blocks = 1;
  for (const Json& axis : json.at("launch").at("grid"))
    blocks *= static_cast<double>(bundle::whole_number(axis, "grid", 0, ~0U));
  return blocks > 16;
} catch (const std::exception&) {
  return false;
}

void replay(bundle::Contents contents) {
  const Result<bundle::Summary> saved = bundle::read_summary(contents.manifest);
  if (!saved || saved->kind != bundle::Kind::Kernel || has_large_grid(contents.manifest)) return;
  if (const auto replayed = bundle::replay_launch(std::move(contents), 2000, false); !replayed)
    touch(replayed.error().message);
}

void read_bundle(Input input) {
  if (Result<bundle::Contents> contents = bundle::read_file(as_file(input))) replay(std::move(*contents));
  const size_t end = as_text(input).find('\0');
  if (end == std::string_view::npos) return;
  const Input data = input.subspan(end + 1);
  replay({std::string(as_text(input.first(end))), {data.begin(), data.end()}});
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_bundle)
