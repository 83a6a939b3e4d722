// knowledge/bugs.toml: faults of particular releases. That file says what each key means.
#pragma once

#include <string>
#include <vector>

#include "core/knowledge/table.h"
#include "core/knowledge/version.h"

namespace cuwhy::knowledge {

struct KnownBug {
  std::string id;
  std::string summary;  // A clause that names the releases: "torch 1.8.1 returns ...".
  std::string advice;
  std::string source;  // The URL of its thread.
  bool warn = false;   // Its versions alone are worth a warning.
  Row row;             // With the keys that only a log is matched by.
};

enum class Affected : u8 { No, Unknown, Yes };

const std::vector<KnownBug>& known_bugs();

// By a row's `affects` and `where`. Unknown if nothing rules it out, but a version of `affects` is not known.
Affected is_affected(const Row& row, const Versions& versions);

// Those marked `warn` of which every condition is known to hold.
std::vector<const KnownBug*> bad_releases(const Versions& versions);

}  // namespace cuwhy::knowledge
