// `cuwhy explain`: the pages in knowledge/, which the build embeds.
#include <algorithm>
#include <cstdio>
#include <map>
#include <span>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/finding/catalogue.h"
#include "core/support/result.h"
#include "core/support/strings.h"
#include "report/words.h"

namespace cuwhy::cli {
namespace {

struct Shelf {
  std::string_view folder;
  std::string_view title;
  std::span<const std::string_view> names;
};

constexpr std::array kShelves = {Shelf{"codes", "Codes say what happened:", kCodeNames},
                                 Shelf{"causes", "Causes say why:", kCauseNames}};

// Empty if there is none. A page starts with "# name: summary".
std::string_view page_of(const Shelf& shelf, std::string_view name) {
  static const std::map<std::string_view, std::string_view> pages = {
#include "knowledge.inc"
  };
  const auto found = pages.find(fmt::format("{}/{}.md", shelf.folder, name));
  return found != pages.end() ? found->second : "";
}

void list_pages() {
  for (const Shelf& shelf : kShelves) {
    fmt::print("{}\n", shelf.title);
    for (const std::string_view name : shelf.names) {
      const std::string_view page = page_of(shelf, name);
      const std::string_view title = page.substr(0, page.find('\n'));
      fmt::print("  {:<20}{}\n", name, title.substr(title.find(':') + 1));
    }
    fmt::print("\n");
  }
  fmt::print("`cuwhy explain NAME` prints a page.\n");
}

std::string hint_for(const std::string& name) {
  if (name.starts_with("cu") || name.starts_with("nccl") || name.find(' ') != std::string::npos)
    return "for a CUDA error, pipe its name or message into `cuwhy triage`";
  constexpr size_t kEnoughToGuess = 4;
  std::vector<std::string> close;
  for (const Shelf& shelf : kShelves) {
    for (const std::string_view known : shelf.names) {
      const bool alike =
          known.find(name) != std::string_view::npos || known.starts_with(name.substr(0, kEnoughToGuess));
      if (alike && std::ranges::find(close, known) == close.end()) close.emplace_back(known);
    }
  }
  return close.empty() ? "`cuwhy explain` lists them" : "the nearest: " + report::listed(close);
}

}  // namespace

int explain(const std::string& typed) {
  if (typed.empty()) {
    list_pages();
    return 0;
  }
  std::string name = lower_case(typed);
  replace_all(name, "_", "-");
  // A name may be both a code and a cause.
  std::string text;
  for (const Shelf& shelf : kShelves) {
    const std::string_view page = page_of(shelf, name);
    if (!text.empty() && !page.empty()) text += '\n';
    text += page;
  }
  if (text.empty()) {
    complain(fmt::format("there is no code or cause `{}`; {}", typed, hint_for(name)));
    return kBadUsage;
  }
  fmt::print("{}", text);
  return 0;
}

}  // namespace cuwhy::cli
