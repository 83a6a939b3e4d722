#include "report/secret_search.h"

#include <algorithm>
#include <array>
#include <optional>

#include "report/pattern.h"

namespace cuwhy::report {
namespace {

using View = std::string_view;
using Spans = std::vector<Span>;

constexpr size_t kShortestRemnant = 8;  // Of a known value at the end of a message that was cut.
constexpr size_t kLongestRescanned = 256;

// `'\''` is how a command that was quoted for the shell has its own quotes.
const std::string kQuote = R"((?:'\\''|"""|'''|\\*["']))";

bool looks_random(View value) {
  static const Pattern uuid(R"([[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})");
  static const Pattern long_run("([[:alnum:]]{14,})");
  static const Pattern mixed(R"(\d[[:alpha:]]+\d|[[:alpha:]]\d+[[:alpha:]]|[a-z][A-Z]{2}.*[a-z][A-Z]{2})");
  if (uuid.is_in(value)) return true;
  for (std::string run; long_run.take_from(value, &run);) {
    if (mixed.is_in(run)) return true;
  }
  return false;
}

// It says where the secret is, or that there is none.
bool is_reference(View value) {
  static const Pattern other(R"((?:(?i:true|false|none|null|yes|no|on|off|auto)|[01]|\*+|\.\.\.|%s|<.*>)"
                             R"(|\$[A-Z_][A-Z_0-9]*|\$[{(].*|\{[\w.()\[\]]*\}?)"
                             R"(|[\w./~-]+\.(?:json|pem|key|txt|ya?ml|toml|env|py|sh)|)$)");
  static const Pattern path(R"((?:~|\.\.?)?/[\w./-]*$)");
  return value == kMask || other.starts(value) || (path.starts(value) && !looks_random(value));
}

// The search of one text.
class Search {
 public:
  Search(View text, Syntax syntax) : text_(text), is_code_(text.size(), syntax == Syntax::Code) {
    if (syntax == Syntax::Code) leave_out_literals();
  }

  Spans run(const KnownSecrets& known) {
    find_by_name();
    find_by_shape();
    find_in_addresses();
    find_in_logins();
    for (const std::string& value : known) find_again(value);
    std::ranges::sort(found_, {}, &Span::begin);
    Spans apart;
    for (const Span& span : found_) {
      if (apart.empty() || span.begin > apart.back().end) apart.push_back(span);
      apart.back().end = std::max(apart.back().end, span.end);
    }
    return apart;
  }

 private:
  size_t offset_of(View part) const { return part.data() - text_.data(); }
  View after(View part) const { return text_.substr(offset_of(part) + part.size()); }
  char before(View part) const { return offset_of(part) > 0 ? text_[offset_of(part) - 1] : ' '; }
  void add(View part) { found_.push_back({offset_of(part), offset_of(part) + part.size()}); }

  // Strings and comments hold text.
  void leave_out_literals() {
    static const Pattern literal(R"re(("(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|#.*|// .*))re");
    View rest = text_;
    for (re2::StringPiece part; literal.take_from(rest, &part);)
      std::fill_n(is_code_.begin() + static_cast<i64>(offset_of(part)), part.size(), false);
  }

  // Takes a quoted string from the front of `rest`, and gives what is inside. A text that was cut may lack
  // the closing quote.
  static std::optional<View> take_quoted(View& rest) {
    static const Pattern opening("^[rbfuRBFU]{0,2}(" + kQuote + ')');
    std::string quote;
    if (!opening.take_from(rest, &quote)) return std::nullopt;
    size_t end = 0;
    while (end < rest.size() && !rest.substr(end).starts_with(quote) &&
           (rest[end] != '\n' || quote.size() == 3))
      end += rest[end] == '\\' ? 2 : 1;
    const View inside = rest.substr(0, end);
    rest.remove_prefix(inside.size());
    if (rest.starts_with(quote)) rest.remove_prefix(quote.size());
    return inside;
  }

  // It ends where a shell's word does, so masking it leaves a script's structure alone.
  static View take_bare(View& rest) {
    static const Pattern word(R"(^((?:[^\s'"`;&|<>\\]|\\[^'"n\n])*))");
    re2::StringPiece part(rest.data(), 0);
    word.take_from(rest, &part);
    View value = part;
    // `A=1,B=2`. A long list is not searched again, so it is masked to its end.
    static const Pattern next_in_list(R"((,[\w.]+=))");
    if (value.size() <= kLongestRescanned / 2 && next_in_list.is_in(value, &part))
      value = value.substr(0, part.data() - value.data());
    return value.substr(0, value.find_last_not_of(",.:)]}") + 1);
  }

  static View without_scheme(View value) {
    static const Pattern scheme("^(?i:bearer|basic|token|apikey)(?: +|$)");
    scheme.take_from(value);
    return value;
  }

  // `NAME=value`, `--name value`, `"name": "value"`, `name: str = "value"`, `("NAME", "value")` and the like.
  void find_by_name() {
    static const Pattern name_pattern(
        R"(([\w.-]*(?i:token|key|secret|pass|pw|auth|credential|sig|jwt|_pat\b)[\w.-]*))");
    View rest = text_;
    for (re2::StringPiece name; name_pattern.take_from(rest, &name);) {
      Secrecy secrecy = secrecy_of(name);
      if (secrecy == Secrecy::None) continue;
      const bool in_query = before(name) == '?' || before(name) == '&';
      if (in_query && secrecy == Secrecy::Possible) secrecy = Secrecy::Likely;
      View beyond = rest;
      find_value(name, secrecy, beyond);
      // A value may hold further names, but searching a long one again and again would take quadratic time.
      if (rest.size() - beyond.size() > kLongestRescanned) rest = beyond;
    }
  }

  void find_value(View name, Secrecy secrecy, View& rest) {
    static const Pattern assigns("^(" + kQuote +
                                 R"(?\]?(?:\[\d*\])?(?:: *[\w.\[\]| ]+ =| *(?::=|=>|[=!]?=|:))[ \t]*))");
    static const Pattern pairs('^' + kQuote + R"(,\s*(?:type=\w+,\s*)?(?:default *= *)?)");
    static const Pattern blanks(R"(^(?:[ \t]|\\\n)+)");
    static const Pattern variable("[A-Z][A-Z0-9_]+$");
    static const Pattern wrapper(R"(^(?:(?:SecretStr)?\(|\\)\s*)");
    static const Pattern word_of_a_text(R"([^\d_-]{0,7}$)");
    // In `print("token:", x)`, the quote closes a string.
    static const Pattern after_a_string(R"(, |\)(?:$|\s)| [+%] |\.format\()");
    const bool is_option = name.starts_with('-');
    const bool is_variable = variable.starts(name);
    std::string link;
    const bool is_assigned = assigns.take_from(rest, &link);
    const bool is_paired = !is_assigned && (is_option || is_variable) && pairs.take_from(rest);
    const bool is_defined = text_.substr(0, offset_of(name)).ends_with("#define ");
    if (!is_assigned && !is_paired && !((is_option || is_defined) && blanks.take_from(rest))) return;

    View unwrapped = rest;
    wrapper.take_from(unwrapped);
    if (const auto inside = take_quoted(unwrapped)) {
      if (after_a_string.starts(*inside)) return;
      rest = unwrapped;
      const View value = without_scheme(*inside);
      if (is_paired && (value.starts_with('-') || (variable.starts(value) && value.find('_') != View::npos)))
        return;
      if (secrecy == Secrecy::Likely && !is_option && word_of_a_text.starts(value)) return;
      if (is_secret(secrecy, value)) add(value);
    } else if (!is_paired) {
      rest = without_scheme(rest);
      const View value = take_bare(rest);
      if (is_secret(secrecy, value) && is_literal(name, link, value, secrecy)) add(value);
    }
  }

  // Whether a value without quotes is the thing itself, and not code or the next word of a sentence.
  bool is_literal(View name, View link, View value, Secrecy secrecy) const {
    static const Pattern expression(R"([A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+$|[(\[{]|lambda$)");
    static const Pattern identifier(R"([A-Za-z_]+(?:$|[,)]))");
    static const Pattern prose("(?i:is|to|and|or|not|must|was|for|if|the|required|missing|invalid|str)$");
    if (value.starts_with(':') || value.starts_with('=')) return false;  // `Token::next`
    if (is_code_[offset_of(value)]) return !expression.starts(value) && looks_random(value);
    if (link.empty()) return !value.starts_with('-') && !prose.starts(value);
    if (expression.starts(value)) return false;
    if (link == "=") {
      const View lead = text_.substr(0, offset_of(name));
      const bool is_argument = lead.ends_with('(') || (lead.ends_with(", ") && after(value).starts_with(')'));
      return !is_argument || !identifier.starts(value) || secrecy_of(value) == Secrecy::None;
    }
    if (!link.ends_with(": ") && !link.ends_with(':')) return !identifier.starts(value);
    // Not `secret:12`, nor `/etc/secret: No such file`. A header may lack the space.
    if (before(name) == '/' ||
        (link == ":" && std::isdigit(static_cast<u8>(value.front())) != 0 && name.find('-') == View::npos))
      return false;
    return secrecy == Secrecy::Certain ? !prose.starts(value) : !identifier.starts(value);
  }

  // The first group of each is the secret.
  void find_by_shape() {
    static const std::array shapes = {
        Pattern(
            R"(\b((?:hf|api_org|gh[pousr]|gsk|r8|npm|[sr]k_live|[sr]k_test)_[[:alnum:]]{20,})"
            R"(|(?:github_pat_|wandb_v1_|glpat-|nvapi-|xox[abeprs]-|xapp-|pypi-Ag|dckr_pat_|ya29\.|AIza)[\w-]{16,})"
            R"(|(?:AKIA|ASIA)[A-Z0-9]{16}\b|dapi[0-9a-f]{32}|local-[0-9a-f]{40}|xai-[[:alnum:]]{40,})"
            R"(|eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?))"),
        Pattern(R"((?:^|[^\w/.])(sk-(?:[\w-]{7,}[A-Z\d][\w-]{3,}|[A-Z\d][\w-]{11,}|[\w-]*[a-z]{20}[\w-]*)))"),
        Pattern(R"(-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[\w+/=\s]|\\+n)+))"),
        Pattern(R"(\b[Bb]earer +([\w.~+/-]*[\d_.~+/A-Z-][\w.~+/-]{3,}=*))"),
        Pattern(R"(\b(?i:cookie): *([\w-]+=[^'"\n]+))"),
        Pattern(R"((?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+))"),
        Pattern(R"(api\.telegram\.org/bot([\w:-]+))"),
        Pattern(R"(\bwandb +login +(?:--[\w=:/.-]+ +)*(\w[\w-]{5,}))"),
        Pattern(R"re(\b(?:sshpass|(?:docker|podman) +login\b[^;&|\n]*?) +-p *['"]?([^\s'";&|\\]+))re"),
        Pattern(R"re(\bcurl\b[^;&|\n]*? (?:-u|--user)[ =]*['"]?[^\s:'"]*:([^\s'";&|\\]+))re"),
    };
    for (const Pattern& shape : shapes) {
      View rest = text_;
      for (re2::StringPiece part; shape.take_from(rest, &part);) {
        if (!is_reference(part)) add(part);
      }
    }
  }

  // People leave `@` and `/` in passwords unescaped.
  void find_in_addresses() {
    static const std::array forms = {
        Pattern(R"(://[^\s/:'"]*:([^\s/'"]+|[^\s/'"@]*[^\d\s/'"@][^\s'"@]*)@)"),
        Pattern(R"((?:^|[\s'"`=(\[])[\w.-]+:([^\s/:'"\\]+)@[\w\[])"),
    };
    static const Pattern port_and_path(R"(\d+/)");
    static const Pattern digest("@sha256:");
    for (const Pattern& form : forms) {
      View rest = text_;
      for (re2::StringPiece part; form.take_from(rest, &part);) {
        const View password(part);
        if (is_code_[offset_of(password)] || is_reference(password)) continue;
        if (!port_and_path.starts(password) && !digest.starts(after(password))) add(password);
      }
    }
    static const Pattern token_as_user(R"(://([\w-]+)(?::[\w-]*)?@)");
    View rest = text_;
    for (re2::StringPiece user; token_as_user.take_from(rest, &user);) {
      if (looks_random(user)) add(user);
    }
    // On the web, a user with no password is most often a token.
    static const Pattern lone_user(R"(https?://([\w.~%-]+)@)");
    rest = text_;
    for (re2::StringPiece user; lone_user.take_from(rest, &user);) add(user);
    // A message that was cut within the password.
    static const Pattern cut(R"(://[\w.-]*:([A-Za-z][^\s/'"@]*)(?: \.\.\.)?$)");
    if (re2::StringPiece part; cut.is_in(text_, &part) && !is_reference(part)) add(part);
  }

  // `login("token")`, `login(user, "password")`, `auth=("user", "password")`: the last string that has no
  // keyword, or that has `key=`.
  void find_in_logins() {
    static const Pattern call(
        R"((?:(?i:login|authenticate|(?:basic|digest)auth|(?:save|set)_\w*(?:token|api_key)))"
        R"(|\bauth *= *)\(\s*)");
    static const Pattern other_argument(R"(^(?:[\w.]+\s*,\s*)*(?:key *= *)?)");
    static const Pattern comma(R"(^\s*,\s*)");
    for (View rest = text_; call.take_from(rest);) {
      std::optional<View> last;
      do {
        other_argument.take_from(rest);
        last = take_quoted(rest);
      } while (last && comma.take_from(rest) && !is_keyword_or_end(rest));
      if (last && !is_reference(*last)) add(*last);
    }
  }

  static bool is_keyword_or_end(View rest) {
    static const Pattern keyword_or_end(R"(\w+ *=|\)|True|False|$)");
    return keyword_or_end.starts(rest);
  }

  void find_again(View value) {
    static const Pattern word_or_number(R"((?:[a-z]+|\d+)$)");
    const auto is_letter = [](char letter) { return std::isalnum(static_cast<u8>(letter)) != 0; };
    for (size_t at = 0; (at = text_.find(value, at)) != View::npos; at += value.size()) {
      const View part = text_.substr(at, value.size());
      const bool is_inside_word =
          is_letter(before(part)) || (!after(part).empty() && is_letter(after(part)[0]));
      if (!is_inside_word || !word_or_number.starts(value)) add(part);
    }
    const size_t start =
        text_.size() < kShortestRemnant ? View::npos : text_.rfind(value.substr(0, kShortestRemnant));
    if (start != View::npos && value.starts_with(text_.substr(start)) && looks_random(value))
      add(text_.substr(start));
  }

  View text_;
  std::vector<bool> is_code_;
  Spans found_;
};

}  // namespace

bool is_secret(Secrecy secrecy, std::string_view value) {
  static const Pattern of_a_vocabulary(R"((?:-?[\d.]{1,9}|\[[A-Z_\d]+\]?|.*<.*>|[^[:alnum:]]+|\\[nt])$)");
  if (secrecy == Secrecy::None || is_reference(value)) return false;
  if (secrecy == Secrecy::Possible) return looks_random(value);
  return secrecy == Secrecy::Certain || !of_a_vocabulary.starts(value);
}

std::vector<Span> search_secrets(std::string_view text, Syntax syntax, const KnownSecrets& known) {
  return text.empty() ? Spans{} : Search(text, syntax).run(known);
}

}  // namespace cuwhy::report
