#include "preload/python_frames/annotate.h"

#include <pthread.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "preload/python_frames/with_gil.h"

namespace cuwhy::python {
namespace {

std::atomic<Annotator> annotator = nullptr;
std::atomic<bool> had_annotator = false;

std::string ask(const Json& question) {
  const Annotator function = annotator;
  if (function == nullptr) return {};
  const auto reply = with_gil([function, request = json_text(question), thread = pthread_self()] {
    const char* text = function(request.c_str(), thread);
    return std::string(text == nullptr ? "" : text);
  });
  return reply ? *reply : "";
}

}  // namespace

void set_annotator(Annotator function) {
  annotator = function;
  had_annotator = true;
}

bool was_set_up() { return had_annotator; }

bool can_annotate() { return annotator != nullptr; }

std::string ask_about_tensors(const Finding& finding, bool is_in_graph) {
  Json question = finding;
  question["is_in_graph"] = is_in_graph;
  return ask(question);
}

std::string ask_about_module() { return ask(nullptr); }

}  // namespace cuwhy::python
