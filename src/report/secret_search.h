// Finds the secrets in a text: by the names before them, by their shapes, and by values that are known.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "report/secret_names.h"

namespace cuwhy::report {

// A plain word, which means nothing to a shell, quoted or not.
inline constexpr std::string_view kMask = "REDACTED";

// In code, `token = x` names a variable. In text, which includes shell scripts, it gives the value.
enum class Syntax : u8 { Text, Code };

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

using KnownSecrets = std::set<std::string, std::less<>>;

// Of a value whose name has that secrecy.
bool is_secret(Secrecy secrecy, std::string_view value);

// In order, and apart.
std::vector<Span> search_secrets(std::string_view text, Syntax syntax, const KnownSecrets& known);

}  // namespace cuwhy::report
