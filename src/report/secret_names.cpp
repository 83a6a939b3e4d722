#include "report/secret_names.h"

#include <re2/re2.h>

#include <string>

#include "core/support/strings.h"

namespace cuwhy::report {
namespace {

// `--hf.apiKey2` gives "_hf_api_key".
std::string words_of(std::string_view name) {
  static const RE2 hump("([a-z0-9])([A-Z])");
  static const RE2 gap("[^A-Za-z0-9]+");
  static const RE2 variant(R"((?:[\d_]|_(?:read|write|prod|dev|test|base|value|b64|old|new))+$)");
  std::string words = '_' + std::string(name);
  RE2::GlobalReplace(&words, hump, R"(\1_\2)");
  RE2::GlobalReplace(&words, gap, "_");
  words = lower_case(words);
  RE2::Replace(&words, variant, "");
  return words;
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
  static const RE2 credential(
      "(?:password|passwd|passphrase|secret|_credentials?|_authorization|_jwt"
      "|(?:db|sql|pg|redis|smtp|mail|ftp|ssh|proxy|admin|user|root)_?(?:pass|pwd|pw)"
      "|(?:api|access|secret|_auth|_hf|hub|huggingface|wandb|comet|neptune|openai|anthropic|client|_app|"
      "private"
      "|account)_?(?:key|token)"
      "|(?:bearer|refresh|session|security|oauth|_gh|gitlab|slack|_bot|_sas)_?token"
      "|(?:license|subscription|encryption|signing|master)_?key)$");
  static const RE2 of_a_model(
      "_(?:pad|padding|eos|bos|eot|eod|unk|sep|cls|mask|blank|special|start|end|stop|next|last|first|prev|new"
      "|image|img|video|audio|text|lang|language|placeholder|initializer|instance|class|modifier|prefix|"
      "suffix"
      "|input|output|target|source|src|tgt|pred|per|max|min|num|n)_token$"
      "|_(?:label|image|img|mask|text|input|output|target|data|metric|model|cache|sort|column|dict|rng|prng"
      "|primary|public)_key$");
  static const RE2 variable_of_a_key("[A-Z0-9_]+_(?:KEY|PASS)", RE2::Latin1);
  static const RE2 perhaps("_(?:key|auth|sig|signature|pass|pwd|pat|key_?id|awsaccesskeyid)$");
  // Only as an option: the variable PWD is a folder.
  static const RE2 short_option("--?(?:pass|pwd?)");
  const std::string words = words_of(name);
  if (RE2::FullMatch(name, short_option)) return Secrecy::Likely;
  if (RE2::PartialMatch(words, credential)) return Secrecy::Certain;
  if (RE2::PartialMatch(words, of_a_model)) return Secrecy::None;
  if (words.ends_with("token") || RE2::FullMatch(name, variable_of_a_key)) return Secrecy::Likely;
  return RE2::PartialMatch(words, perhaps) ? Secrecy::Possible : Secrecy::None;
}

}  // namespace cuwhy::report
