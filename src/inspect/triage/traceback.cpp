#include "inspect/triage/traceback.h"

#include <algorithm>
#include <vector>

#include "inspect/triage/pattern.h"
#include "inspect/triage/repair.h"
#include "report/unicode.h"

namespace cuwhy::triage {
namespace {

// A frame's code, and the exception's own words before the phrase that was found.
constexpr size_t kLongestFrame = 3000;
constexpr size_t kLongestPreamble = 400;

struct FoundFrame {
  size_t start;
  size_t end;
  Location location;
};

const Pattern& exception_pattern() {
  static const Pattern pattern(R"((?:^|[\s`*#])((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Interrupt)\**: ))");
  return pattern;
}

std::string path_of(std::string text) {
  std::erase(text, '\n');
  // Markdown escapes underscores, but in a Windows path the backslash is real.
  static const Pattern separator(R"(\\[^_])");
  static const Pattern escape(R"(\\_)");
  if (!separator.is_in(text)) escape.replace_in(text, "_");
  return report::printable(text);
}

std::vector<FoundFrame> frames_in(std::string_view text) {
  // Each has groups for the whole, the file, the line and the function.
  static const Pattern forms[] = {
      Pattern(R"re((File\s+"([^"]{1,400})",\s+line\s+(\d{1,9})(?:,\s+in (<\w+>|[\w.\\]+))?))re"),
      Pattern(R"((File (\S+\.pyx?):(\d{1,9})(?:, in ([\w.<>]+))?))"),
      Pattern(R"(((Cell In ?\[\d+\]), line (\d{1,9})(?:, in (\w+))?))"),
      Pattern(R"((([^\s"]+\.py|<ipython-input[\w-]+>):(\d{1,9}):?\s*in\s+(<\w+>|\w+)))"),
      Pattern(R"((([^\s"]+\.py|<ipython-input[\w-]+>) in (?s:.*?)-> ?(\d{1,9}) ()))"),
  };
  std::vector<FoundFrame> frames;
  for (const Pattern& form : forms) {
    std::string whole;
    Location place;
    for (std::string_view rest = text;
         form.take_from(rest, &whole, &place.file, &place.line, &place.function);) {
      const size_t end = text.size() - rest.size();
      place.file = path_of(place.file);
      std::erase(place.function, '\\');
      frames.push_back({end - whole.size(), end, place});
    }
  }
  std::ranges::sort(frames, {}, &FoundFrame::start);
  return frames;
}

// IPython and Rich show the lines around the call too, and point at it.
std::string call_in(const FoundFrame& frame, std::string_view code) {
  static const Pattern pointed(R"((?m)^\W*-> ?\d+ (.*))");
  std::string line;
  if (!pointed.is_in(code, &line)) line = code;
  return frame.location.file + ' ' + frame.location.function + ' ' + line;
}

}  // namespace

std::optional<Traceback> traceback_ending(std::string_view text) {
  Traceback traceback;
  const size_t header = text.rfind("most recent call last");
  if (header != std::string_view::npos) {
    static const Pattern spawned(R"(Process (\d{1,6}) terminated with the following error)");
    const size_t reach = std::min<size_t>(header, 200);
    if (int rank = 0; spawned.is_in(text.substr(header - reach, reach), &rank)) traceback.spawned_rank = rank;
    text.remove_prefix(header);
  }
  const std::vector<FoundFrame> frames = frames_in(text);
  if (frames.empty() || text.size() - frames.back().end > kLongestFrame) return std::nullopt;

  std::string_view code = text.substr(frames.back().end);
  std::string_view rest = code;
  if (std::string name; exception_pattern().take_from(rest, &name)) {
    // Then these frames are an earlier exception's.
    if (rest.size() > kLongestPreamble || exception_pattern().is_in(rest)) return std::nullopt;
    code.remove_suffix(rest.size() + name.size());
  }
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (frame != frames.rbegin())
      code = text.substr(frame->end, std::max((frame - 1)->start, frame->end) - frame->end);
    traceback.text += call_in(*frame, code) + '\n';
    if (frame == frames.rbegin()) traceback.call = traceback.text;
    traceback.stack.push_back({frame->location});
  }
  return traceback;
}

std::string exception_of(std::string_view text) {
  std::string name;
  if (!exception_pattern().take_from(text, &name)) return {};
  return name.append(first_line(text, 200));
}

}  // namespace cuwhy::triage
