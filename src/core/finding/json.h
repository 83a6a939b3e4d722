// Findings as JSON, in the form of the report's schema. Records and the Python layer use it too.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "core/finding/finding.h"
#include "core/support/result.h"

namespace cuwhy {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string json_text(const Json& json, int indent = -1);

void to_json(Json& json, const Location& location);
void to_json(Json& json, const Frame& frame);
void to_json(Json& json, const Evidence& evidence);
void from_json(const Json& json, Evidence& evidence);
void from_json(const Json& json, Step& step);
void to_json(Json& json, const Finding& finding);
void to_json(Json& json, const Unchecked& unchecked);

// These throw on a value of the wrong type and on an unknown name.
void from_json(const Json& json, Frame& frame);
void from_json(const Json& json, Finding& finding);
void from_json(const Json& json, Unchecked& unchecked);

// Keys are the members' names, but for "operator". Only "code" and "message" are required.
// A frame of a stack is written flat: {"file", "line", "column", "function"} or {"binary", "offset"}.
Result<Finding> parse_finding(std::string_view text);

// Only "name" and "reason" are required.
Result<Unchecked> parse_unchecked(std::string_view text);

}  // namespace cuwhy
