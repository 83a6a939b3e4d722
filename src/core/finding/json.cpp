#include "core/finding/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace cuwhy {
namespace {

// A key that does not apply is left out.
template <class T>
void put(Json& json, const char* key, const T& value) {
  if constexpr (requires { value.has_value(); }) {
    if (value) json[key] = *value;
  } else if constexpr (requires { value.empty(); }) {
    if (!value.empty()) json[key] = value;
  } else if (value != 0) {
    json[key] = value;
  }
}

// The library would cast even 1e99 to an integer.
bool holds_float(const Json& value) {
  return value.is_array() ? std::any_of(value.begin(), value.end(), holds_float) : value.is_number_float();
}

template <class T>
void take(const Json& json, const char* key, T& value) {
  const auto found = json.find(key);
  if (found == json.end() || found->is_null()) return;
  if (holds_float(*found))
    throw std::invalid_argument(fmt::format("`{}` takes no fraction or exponent", key));
  if constexpr (requires { value.has_value(); }) {
    found->get_to(value.emplace());
  } else {
    found->get_to(value);
  }
}

// Lower-case words with hyphens between them.
void require_name(const std::string& name) {
  const bool has_gap = ('-' + name + '-').find("--") != std::string::npos;
  if (has_gap || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw std::invalid_argument(fmt::format("\"{}\" is not a name", name));
}

// What may pass 2^53 is written as a decimal string, and read in either form.
std::string take_text(const Json& json, const char* key) {
  const auto found = json.find(key);
  if (found == json.end() || found->is_null()) return {};
  return found->is_string() ? found->get<std::string>() : found->dump();
}

std::optional<u64> take_wide(const Json& json, const char* key) {
  const std::string text = take_text(json, key);
  return text.empty() ? std::nullopt : std::optional<u64>(std::stoull(text));
}

template <class Enum, size_t kSize>
Enum named(const std::array<std::string_view, kSize>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::invalid_argument(fmt::format("unknown name \"{}\"", name));
  return static_cast<Enum>(found - names.begin());
}

template <class T>
Result<T> parse(std::string_view text, std::string_view what) {
  try {
    return Json::parse(text).get<T>();
  } catch (const std::exception& failure) {
    return error("cannot read {}: {}", what, failure.what());
  }
}

}  // namespace

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void to_json(Json& json, const Location& location) {
  json = Json::object();
  put(json, "file", location.file);
  put(json, "line", location.line);
  put(json, "column", location.column);
  put(json, "end_column", location.end_column);
  put(json, "function", location.function);
}

static void from_json(const Json& json, Location& location) {
  take(json, "file", location.file);
  take(json, "line", location.line);
  take(json, "column", location.column);
  take(json, "end_column", location.end_column);
  take(json, "function", location.function);
  for (int* number : {&location.line, &location.column, &location.end_column}) *number = std::max(*number, 0);
}

// A bundle's finding comes from another's machine, and still has to give a report that fits the schema.
static void take_place(const Json& json, const char* key, std::optional<Location>& place) {
  take(json, key, place);
  if (place && place->file.empty()) place.reset();
}

void to_json(Json& json, const Frame& frame) {
  json = frame.location;
  if (frame.binary.empty()) return;
  json["binary"] = frame.binary;
  json["offset"] = std::to_string(frame.offset);
}

void from_json(const Json& json, Frame& frame) {
  json.get_to(frame.location);
  take(json, "binary", frame.binary);
  frame.offset = take_wide(json, "offset").value_or(0);
}

static void to_json(Json& json, const Access& access) {
  json = {{"kind", access.kind}, {"space", access.space}, {"size", access.size}};
  json["address"] = std::to_string(access.address);
  if (access.offset) json["offset"] = std::to_string(*access.offset);
  if (access.allocation_size) json["allocation_size"] = std::to_string(*access.allocation_size);
}

static void from_json(const Json& json, Access& access) {
  take(json, "kind", access.kind);
  take(json, "space", access.space);
  access.size = take_wide(json, "size").value_or(0);
  access.address = take_wide(json, "address").value_or(0);
  if (const auto offset = take_wide(json, "offset")) access.offset = static_cast<i64>(*offset);
  access.allocation_size = take_wide(json, "allocation_size");
}

static void to_json(Json& json, const Threads& threads) {
  json = {{"block", threads.block}, {"thread", threads.thread}, {"count", threads.count}};
}

static void from_json(const Json& json, Threads& threads) {
  take(json, "block", threads.block);
  take(json, "thread", threads.thread);
  take(json, "count", threads.count);
  threads.count = std::max<u64>(threads.count, 1);
}

static void to_json(Json& json, const Related& related) {
  json = {{"role", related.role}};
  put(json, "message", related.message);
  put(json, "location", related.location);
  put(json, "stack", related.stack);
}

static void from_json(const Json& json, Related& related) {
  take(json, "role", related.role);
  require_name(related.role);
  take(json, "message", related.message);
  take_place(json, "location", related.location);
  take(json, "stack", related.stack);
}

void to_json(Json& json, const Evidence& evidence) {
  json = Json::object();
  put(json, "tensor", evidence.tensor);
  put(json, "index", evidence.index);
  put(json, "value", evidence.value);
  if (evidence.address) json["address"] = std::to_string(*evidence.address);
  put(json, "type", evidence.type);
  put(json, "origin", evidence.origin);
  put(json, "sample", evidence.sample);
  put(json, "files", evidence.files);
  put(json, "line", evidence.line);
  put(json, "row", evidence.row);
  put(json, "column", evidence.column);
  put(json, "origin_stack", evidence.origin_stack);
}

void from_json(const Json& json, Evidence& evidence) {
  take(json, "tensor", evidence.tensor);
  take(json, "index", evidence.index);
  evidence.value = take_text(json, "value");
  evidence.address = take_wide(json, "address");
  take(json, "type", evidence.type);
  take_place(json, "origin", evidence.origin);
  evidence.sample = take_text(json, "sample");
  take(json, "files", evidence.files);
  take(json, "line", evidence.line);
  take(json, "row", evidence.row);
  take(json, "column", evidence.column);
  take(json, "origin_stack", evidence.origin_stack);
}

static void to_json(Json& json, const Step& step) {
  json = step.location.value_or(Location{});
  put(json, "operator", step.operator_name);
  put(json, "kernel", step.kernel);
  put(json, "module", step.module);
  put(json, "tensor", step.tensor);
  put(json, "value", step.value);
  put(json, "stack", step.stack);
}

void from_json(const Json& json, Step& step) {
  if (!json.value("file", "").empty()) json.get_to(step.location.emplace());
  take(json, "operator", step.operator_name);
  take(json, "kernel", step.kernel);
  take(json, "module", step.module);
  take(json, "tensor", step.tensor);
  step.value = take_text(json, "value");
  take(json, "stack", step.stack);
}

static void to_json(Json& json, const Cause& cause) {
  json = {{"id", name_of(cause.id)}, {"confidence", name_of(cause.confidence)}};
  put(json, "message", cause.message);
  put(json, "evidence", cause.evidence);
}

static void from_json(const Json& json, Cause& cause) {
  cause.id = named<CauseId>(kCauseNames, json.at("id"));
  cause.confidence = named<Confidence>(kConfidenceNames, json.value("confidence", "possible"));
  take(json, "message", cause.message);
  take(json, "evidence", cause.evidence);
}

static void to_json(Json& json, const BundleFile& bundle) {
  json = {{"path", bundle.path}, {"size", bundle.size}, {"user_bytes", bundle.user_bytes}};
}

static void from_json(const Json& json, BundleFile& bundle) {
  take(json, "path", bundle.path);
  take(json, "size", bundle.size);
  take(json, "user_bytes", bundle.user_bytes);
}

void to_json(Json& json, const Finding& finding) {
  json = {{"code", name_of(finding.code)}, {"severity", name_of(finding.severity)}};
  json["message"] = finding.message;
  put(json, "location", finding.location);
  put(json, "error", finding.error);
  put(json, "quote", finding.quote);
  put(json, "kernel", finding.kernel);
  put(json, "library", finding.library);
  put(json, "operator", finding.operator_name);
  put(json, "phase", finding.phase);
  put(json, "rank", finding.rank);
  put(json, "test", finding.test);
  json["count"] = finding.count;
  put(json, "access", finding.access);
  put(json, "threads", finding.threads);
  put(json, "memory", finding.memory);
  json["causes"] = finding.causes;
  put(json, "trail", finding.trail);
  put(json, "notes", finding.notes);
  put(json, "help", finding.help);
  put(json, "bundle", finding.bundle);
  put(json, "related", finding.related);
  put(json, "device_stack", finding.device_stack);
  put(json, "stack", finding.stack);
}

void from_json(const Json& json, Finding& finding) {
  finding.code = named<Code>(kCodeNames, json.at("code"));
  finding.severity = named<Severity>(kSeverityNames, json.value("severity", "error"));
  json.at("message").get_to(finding.message);
  take_place(json, "location", finding.location);
  take(json, "error", finding.error);
  take(json, "quote", finding.quote);
  take(json, "kernel", finding.kernel);
  take(json, "library", finding.library);
  take(json, "operator", finding.operator_name);
  take(json, "phase", finding.phase);
  if (!finding.phase.empty()) require_name(finding.phase);
  take(json, "rank", finding.rank);
  if (finding.rank && *finding.rank < 0) finding.rank.reset();
  take(json, "test", finding.test);
  take(json, "count", finding.count);
  take(json, "access", finding.access);
  take(json, "threads", finding.threads);
  take(json, "memory", finding.memory);
  take(json, "causes", finding.causes);
  take(json, "trail", finding.trail);
  take(json, "notes", finding.notes);
  take(json, "help", finding.help);
  std::erase(finding.help, "");
  take(json, "bundle", finding.bundle);
  take(json, "related", finding.related);
  take(json, "device_stack", finding.device_stack);
  std::erase_if(finding.device_stack, [](const Location& place) { return place.file.empty(); });
  take(json, "stack", finding.stack);
}

void to_json(Json& json, const Unchecked& unchecked) {
  json = {{"name", unchecked.name}, {"reason", unchecked.reason}};
  json["count"] = unchecked.count;
  json["executed"] = unchecked.executed;
  put(json, "help", unchecked.help);
}

void from_json(const Json& json, Unchecked& unchecked) {
  json.at("name").get_to(unchecked.name);
  json.at("reason").get_to(unchecked.reason);
  take(json, "count", unchecked.count);
  take(json, "executed", unchecked.executed);
  take(json, "skipped_work", unchecked.skipped_work);
  take(json, "help", unchecked.help);
}

Result<Finding> parse_finding(std::string_view text) { return parse<Finding>(text, "a finding"); }

Result<Unchecked> parse_unchecked(std::string_view text) { return parse<Unchecked>(text, "unchecked work"); }

}  // namespace cuwhy
