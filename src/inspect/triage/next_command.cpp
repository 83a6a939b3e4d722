#include "inspect/triage/next_command.h"

#include <algorithm>

#include "report/unicode.h"

namespace cuwhy::triage {
namespace {

using Words = std::vector<std::string>;

// Nothing if the line needs a shell to mean what it says, or runs anything but a script or a module.
Words logged_command(std::string_view line) {
  static const Pattern word(R"re(^ *(?:([\w%+,./:=@-]+)|'([^']*)'|"([^"$`\\]*)")(?: |$))re");
  static const Pattern ending(R"( *(?:$|\d?>|\||&))");
  Words words;
  for (std::string bare, single, twice; !ending.starts(line);) {
    if (!word.take_from(line, &bare, &single, &twice) || bare == "-c" || bare == "Traceback") return {};
    words.push_back(report::printable(bare + single + twice));
  }
  return words;
}

Words placeholder(const Settings& settings) {
  const bool is_served =
      std::ranges::any_of(Words{"vllm", "sglang", "ggml", "server"},
                          [&](const std::string& name) { return settings.contains(name); });
  return settings.contains("python") && !is_served ? Words{"python", "YOUR_SCRIPT.py"}
                                                   : Words{"YOUR_COMMAND"};
}

// Empty if the log does not show it.
Words logged_program(const Crash& crash, const Observations& seen) {
  if (Words words = logged_command(seen.command); !words.empty()) return words;
  static const Pattern installed(
      R"([/\\](?:(?:site|dist)-packages|lib[/\\]python[\d.]+|\.vscode[\w-]*)[/\\])");
  const Stack stack = crash.traceback ? crash.traceback->stack : Stack{};
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    const Location& place = frame->location;
    // Markdown takes "<module>" for a tag, and drops it.
    const bool is_top = place.function == "<module>" || frame == stack.rbegin();
    if (!is_top || !place.file.ends_with(".py") || installed.is_in(place.file)) continue;
    if (place.function == "<module>" || place.function.empty() ||
        place.function.find('.') != std::string::npos) {
      return {"python", place.file.starts_with('-') ? "./" + place.file : place.file};
    }
  }
  return {};
}

Words program_of(const Crash& crash, const Observations& seen, const Settings& settings) {
  Words words = logged_program(crash, seen);
  if (settings.contains("windows")) {
    // Its shells quote differently from ours and from each other, so only words that need no quotes will do.
    static const Pattern needs_quotes(R"([^\w+./:=-])");
    for (std::string& word : words) std::ranges::replace(word, '\\', '/');
    if (std::ranges::any_of(words, [](const std::string& word) { return needs_quotes.is_in(word); }))
      words.clear();
  }
  return words.empty() ? placeholder(settings) : words;
}

// The last step of each list fits anything.
const knowledge::Row& first_fitting(std::string_view list, const Finding& finding, const Crash& crash,
                                    const Settings& settings) {
  return *std::ranges::find_if(tables().steps_file.rows(list), [&](const knowledge::Row& step) {
    const Words& causes = step.texts("cause");
    return applies(step, *crash.first->message, finding.code, settings) &&
           (causes.empty() ||
            (!finding.causes.empty() && std::ranges::count(causes, name_of(finding.causes.front().id)) > 0));
  });
}

bool needs_linux(const knowledge::Row& step) {
  return std::ranges::count(Words{"cuwhy", "env", "systemctl"}, step.text("next")) > 0;
}

}  // namespace

NextStep next_step(const knowledge::Row* own, const Finding& finding, const Crash& crash,
                   const Observations& seen, const Settings& settings) {
  const knowledge::Row* step = own != nullptr ? own : &first_fitting("step", finding, crash, settings);
  if (settings.contains("windows") && needs_linux(*step))
    step = &first_fitting("windows_step", finding, crash, settings);
  Words command;
  for (const std::string& word : step->texts("next")) {
    if (word == "{program}") {
      for (const std::string& part : program_of(crash, seen, settings)) command.push_back(part);
    } else if (word != "{gpu}") {
      command.push_back(word);
    } else if (const auto arch = seen.versions.find("gpu_arch"); arch != seen.versions.end()) {
      command.insert(command.end(), {"--gpu-arch", arch->second});
    }
  }
  return {command, "the next command " + step->text("why")};
}

}  // namespace cuwhy::triage
