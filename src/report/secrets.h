// Masks tokens, keys and passwords. Whatever prints or stores the user's text comes through
// here: the pages, the JSON, source excerpts, commands and bundles.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding/json.h"
#include "report/secret_search.h"

namespace cuwhy::report {

// From now on, the secrets in these words are masked wherever they appear, as are those of the environment.
void learn_secrets(const std::vector<std::string>& command);

// In order, and apart.
std::vector<Span> find_secrets(std::string_view text, Syntax syntax);

// Masking twice changes nothing more.
std::string masked(std::string_view text, Syntax syntax = Syntax::Text);
std::vector<std::string> masked_command(std::vector<std::string> command);
Json masked_json(Json json);
Finding masked_finding(const Finding& finding);

}  // namespace cuwhy::report
