#include "inspect/triage/next_command.h"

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

Words program_of(const Crash& crash, const Observations& seen) {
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
  return {"python", "YOUR_SCRIPT.py"};
}

}  // namespace

Words next_command(Words words, const Crash& crash, const Observations& seen) {
  if (words.empty()) words = {"cuwhy", "run", "--", "{program}"};
  Words command;
  for (const std::string& word : words) {
    if (word == "{program}") {
      for (const std::string& part : program_of(crash, seen)) command.push_back(part);
    } else if (word != "{gpu}") {
      command.push_back(word);
    } else if (const auto arch = seen.versions.find("gpu_arch"); arch != seen.versions.end()) {
      command.insert(command.end(), {"--gpu-arch", arch->second});
    }
  }
  return command;
}

}  // namespace cuwhy::triage
