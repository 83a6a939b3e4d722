// What the readers of each library's configs share.
#pragma once

#include "inspect/data/config/value.h"
#include "inspect/data/plan.h"

namespace cuwhy::data {

struct ConfigReader {
  const Request& request;
  std::string path;
  Plan& plan;

  // Paths on the command line take the place of the config's.
  bool wants_files() const { return request.paths.empty(); }

  // If the value or a part of it is unknown, says so by `name`.
  bool evaluated(const config::Value& value, const std::string& name);

  // Where a path of the config lies. If nowhere, says so and gives nothing.
  std::string find(const std::string& wanted, const std::string& name);

  void cannot_check(std::string name, std::string reason, std::string help = {});
};

// A value that is a list, or that value alone; nothing for None.
std::vector<const config::Value*> items_of(const config::Value& value);

// Of a value that is a whole number within the limit of labels.
std::optional<i64> small_integer(const config::Value& value);

}  // namespace cuwhy::data
