// Reads a config as Python and as YAML, and looks for its labels' rules. Also reads a suppression file's
// TOML.
#include "core/knowledge/table.h"
#include "inspect/data/config/load.h"
#include "inspect/data/libraries/openmmlab.h"
#include "inspect/data/libraries/ultralytics.h"
#include "target.h"

namespace cuwhy::fuzz {
namespace {

void read_as(const char* path, Input input) {
  data::config::Store store;
  // A loop that took all of the 20 million steps would take seconds here.
  store.spend(19.9e6, {});
  const auto config = data::config::parse_config(as_text(input), path, store);
  if (!config) return touch(config.error().message);
  // With paths of its own, a request searches none of the folders that the config names.
  const data::Request request{.paths = {"labels"}};
  data::Plan plan;
  data::ConfigReader reader{request, path, plan};
  data::read_openmmlab(*config->root, reader);
  data::read_ultralytics(*config->root, reader);
}

void read_config(Input input) {
  read_as("/nonexistent/config.py", input);
  read_as("/nonexistent/config.yaml", input);
  if (const auto table = knowledge::parse_table(as_text(input)); !table) touch(table.error().message);
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_config)
