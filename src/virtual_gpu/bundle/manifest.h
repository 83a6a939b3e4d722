// The part of the manifest that every kind of bundle has, and checked reading of the rest.
#pragma once

#include <span>
#include <string>

#include "core/finding/json.h"
#include "core/session/options.h"
#include "virtual_gpu/bundle/file.h"

namespace cuwhy::bundle {

enum class Kind : u8 { Kernel, Operator, Batch };

struct Summary {
  Kind kind{};
  session::Options machine;
  Finding finding;  // As the run reported it.
};

// A draft's manifest, with the run's machine and its finished finding.
Result<std::string> complete_manifest(std::string_view draft, std::string_view cuwhy_version,
                                      const session::Options& machine, Finding finding);

// Also refuses a manifest that is past the limits, which makes it safe to parse again.
Result<Summary> read_summary(std::string_view manifest);

// These throw std::exception.
u64 whole_number(const Json& value, std::string_view name, u64 least, u64 most);
u64 number_at(const Json& object, const char* key, u64 least, u64 most);
// {"offset", "size"} in the data.
std::span<const u8> piece_at(const Json& object, const char* key, std::span<const u8> data);

// What was thrown while a manifest was read.
Error malformed(const std::exception& failure);

}  // namespace cuwhy::bundle
