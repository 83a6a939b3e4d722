#include "virtual_gpu/bundle/manifest.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "virtual_gpu/bundle/limits.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::bundle {
namespace {

// The JSON library copies by recursion, and searches an object's keys from end to end.
Result<> check_shape(std::string_view text) {
  std::vector<u32> keys;  // For each open object or array.
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      in_string = letter != '"';
      if (letter == '\\') ++at;
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '{' || letter == '[') {
      keys.push_back(0);
      if (keys.size() > kDeepestNesting)
        return error("its manifest nests more than {} deep", kDeepestNesting);
    } else if ((letter == '}' || letter == ']') && !keys.empty()) {
      keys.pop_back();
    } else if (letter == ':' && !keys.empty() && ++keys.back() > kMostKeys) {
      return error("its manifest has an object with more than {} keys", kMostKeys);
    }
  }
  return {};
}

session::Options read_machine(const Json& json) {
  constexpr u64 kOldestArch = 50;
  constexpr u64 kNewestArch = 999;
  constexpr u64 kMostMultiprocessors = 1024;
  return {
      .gpus = static_cast<int>(number_at(json, "gpus", 1, memory::kMostDevices)),
      .gpu_memory = number_at(json, "gpu_memory", 1, memory::kLargestAllocation),
      .gpu_arch = static_cast<int>(number_at(json, "gpu_arch", kOldestArch, kNewestArch)),
      .multiprocessors = json.contains("multiprocessors")
                             ? static_cast<u32>(number_at(json, "multiprocessors", 1, kMostMultiprocessors))
                             : 0,
      .step_limit = number_at(json, "step_limit", 1, ~u64{0})};
}

}  // namespace

Result<std::string> complete_manifest(std::string_view draft, std::string_view cuwhy_version,
                                      const session::Options& machine, Finding finding) try {
  finding.bundle.reset();
  Json manifest = Json::parse(draft);
  manifest["cuwhy"] = cuwhy_version;
  manifest["machine"] = {{"gpus", machine.gpus},
                         {"gpu_memory", machine.gpu_memory},
                         {"gpu_arch", machine.gpu_arch},
                         {"step_limit", std::to_string(machine.step_limit)}};
  if (machine.multiprocessors != 0) manifest["machine"]["multiprocessors"] = machine.multiprocessors;
  manifest["finding"] = finding;
  return json_text(manifest);
} catch (const std::exception& failure) {
  return malformed(failure);
}

Result<Summary> read_summary(std::string_view manifest) try {
  if (const Result<> shape = check_shape(manifest); !shape) return shape.error();
  const Json json = Json::parse(manifest);
  const std::string kind = json.at("kind");
  constexpr auto kKinds = std::to_array<std::string_view>({"kernel", "operator", "batch"});
  const auto* known = std::ranges::find(kKinds, kind);
  if (known == kKinds.end())
    return error("it is of the kind `{:.40}`, which this cuwhy does not know; use a newer cuwhy", kind);
  Summary summary{.kind = static_cast<Kind>(known - kKinds.begin()),
                  .machine = read_machine(json.at("machine")),
                  .finding = json.at("finding")};
  summary.finding.bundle.reset();
  return summary;
} catch (const std::exception& failure) {
  return malformed(failure);
}

// What may pass 2^53 is a decimal string.
u64 whole_number(const Json& value, std::string_view name, u64 least, u64 most) {
  const std::string text = value.is_string() ? value.get<std::string>() : json_text(value);
  u64 number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status == std::errc{} && end == text.data() + text.size() && number >= least && number <= most)
    return number;
  throw std::invalid_argument(
      fmt::format("`{}` is {:.40}, and must be a whole number from {} to {}", name, text, least, most));
}

u64 number_at(const Json& object, const char* key, u64 least, u64 most) {
  return whole_number(object.at(key), key, least, most);
}

std::span<const u8> piece_at(const Json& object, const char* key, std::span<const u8> data) {
  const u64 offset = number_at(object.at(key), "offset", 0, data.size());
  return data.subspan(offset, number_at(object.at(key), "size", 0, data.size() - offset));
}

Error malformed(const std::exception& failure) {
  std::string_view reason = failure.what();
  if (reason.starts_with("[json.exception")) reason.remove_prefix(reason.find(' ') + 1);
  return error("its manifest is malformed: {:.200}", reason);
}

}  // namespace cuwhy::bundle
