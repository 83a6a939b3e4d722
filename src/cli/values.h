// The values of options. An error says what is wrong and what would be right.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/session/options.h"
#include "core/support/result.h"

namespace cuwhy::cli {

Result<session::Ops> parse_ops(const std::string& text);
Result<session::Checks> parse_checks(const std::string& text);
Result<int> parse_gpus(const std::string& text);
Result<u64> parse_gpu_memory(const std::string& text);
Result<int> parse_gpu_arch(const std::string& text);
Result<std::optional<i64>> parse_classes(const std::string& text);
Result<std::optional<i64>> parse_ignored_label(const std::string& text);
Result<std::vector<std::string>> parse_mechanisms(const std::string& text);
Result<u64> parse_count(const std::string& text);

}  // namespace cuwhy::cli
