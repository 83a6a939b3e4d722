#include "inspect/triage/decoders.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/support/text.h"
#include "inspect/triage/sizes.h"
#include "report/unicode.h"

namespace cuwhy::triage {
namespace {

constexpr size_t kLongestLead = 1000;  // An assert names its function with all template arguments.
constexpr size_t kLongestMessage = 1500;

std::string one_line(std::string_view text) {
  std::string line = report::printable(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

void decode_assert(Finding& finding, const std::string& lead, const std::string& rest) {
  static const Pattern place(
      R"(.*(?:^|[\s`>])([^\s`]+\.(?:cuh?|h|hpp|cpp|py)):(\d{1,9}): (?:(.*): )?block:)");
  static const Pattern block(R"(block: ?\[(\d{1,9}),(\d{1,9}),(\d{1,9})\],? *$)");
  static const Pattern thread(R"(thread: *\[(\d{1,9}),(\d{1,9}),(\d{1,9})\])");
  static const Pattern condition(R"(Assertion[ `*]*(.{1,300}?)[`'* ]*failed)");
  Location location;
  if (std::string function; place.is_in(lead, &location.file, &location.line, &function)) {
    finding.device_stack = {location};
    // A lambda's name says nothing.
    if (!function.empty() && !function.starts_with("operator()") && function != "unknown") {
      finding.kernel = function.substr(0, function.find(" [with "));
    }
  }
  Threads at;
  if (block.is_in(lead, &at.block[0], &at.block[1], &at.block[2]) &&
      thread.starts(rest, &at.thread[0], &at.thread[1], &at.thread[2])) {
    finding.threads = at;
  }
  if (std::string text; condition.is_in(rest, &text)) {
    const std::string name = short_function_name(finding.kernel);
    const std::string who =
        name.empty() || name == "operator" ? "a kernel" : fmt::format("kernel `{}`", name);
    finding.message = fmt::format("{} failed the assertion `{}`", who, text);
  }
}

void decode_sanitized_access(Finding& finding, const std::string& report) {
  static const Pattern invalid(
      R"((?:Invalid|Uninitialized) [_*\\]*([a-z]+)[_*\\]* (?:memory )?(\w+) of size (\d{1,9}))");
  static const Pattern address(R"((?:Address|Access (?:to|at)) 0x([0-9a-f]{1,16}))");
  static const Pattern nearest(
      R"(([\d,]+ bytes (?:after|before) the nearest allocation)(?: at \w+( of size [\d,]+ bytes))?)");
  Access access;
  if (!invalid.starts(report, &access.space, &access.kind, &access.size)) return;
  if (std::string digits; address.is_in(report, &digits)) access.address = std::stoull(digits, nullptr, 16);
  finding.access = access;
  if (std::string distance, size; nearest.is_in(report, &distance, &size)) finding.memory = distance + size;
  if (finding.code != Code::OutOfBounds) return;
  constexpr u64 kNullPage = 4096;
  const bool is_misaligned = report.find("is misaligned") != std::string::npos;
  const bool is_null = access.space == "global" && address.is_in(report) && access.address < kNullPage;
  const char* const how =
      is_misaligned ? "at a misaligned address" : (is_null ? "through a null pointer" : "out of bounds");
  finding.message = fmt::format("compute-sanitizer saw a {} of {} memory {}", access.kind, access.space, how);
  if (is_misaligned) finding.code = Code::Misaligned;
  if (is_null) finding.code = Code::InvalidPointer;
}

void decode_sanitizer(Finding& finding, const std::string&, const std::string& rest) {
  static const Pattern margin(R"( ?={5,} ?)");
  // "at kernel(int*)+0x70 in file.cu:12", or in older tools "at 0x70 in file.cu:12:kernel(int*)".
  static const Pattern kernel(
      R"( at ([^+]{1,600}?)\+0x| at 0x\w+ in (?:\S+:\d+:)?(.{1,600}?) (?:by thread|and ))");
  static const Pattern place(R"( in (\S+\.(?:cuh?|h|hpp|cpp|py)):(\d{1,9}))");
  static const Pattern threads(
      R"(by thread \((\d{1,9}),(\d{1,9}),(\d{1,9})\) in block \((\d{1,9}),(\d{1,9}),(\d{1,9})\))");
  std::string report = rest.substr(0, rest.find("Saved host backtrace"));
  margin.replace_in(report, " ");
  if (std::string newer, older; kernel.is_in(report, &newer, &older))
    finding.kernel = demangle(newer + older);
  if (Location location; place.is_in(report, &location.file, &location.line))
    finding.device_stack = {location};
  if (Threads at; threads.is_in(report, &at.thread[0], &at.thread[1], &at.thread[2], &at.block[0],
                                &at.block[1], &at.block[2])) {
    finding.threads = at;
  }
  decode_sanitized_access(finding, report);
  if (!finding.kernel.empty())
    finding.message += fmt::format(", in kernel `{}`", short_function_name(finding.kernel));
}

// The driver's log of a core dump lists bare names, the innermost first. CUDA-GDB marks the kernel with <<<.
void decode_exception(Finding& finding, const std::string&, const std::string& rest) {
  static const Pattern dumped(R"(coredump: *#\d+\s+0x\w+\s+([\w$.]+))");
  static const Pattern launched(R"((?:0x\w+ in|#\d+) +([^#]{1,1000}?) ?<<<\()");
  static const Pattern address(R"(^.*0x\w+ in )");
  static const Pattern place(R"((?: at |\()([^\s(]+\.(?:cuh?|h|hpp|cpp|py)):(\d{1,9}))");
  static const Pattern focus(
      R"(block \((\d{1,9}),(\d{1,9}),(\d{1,9})\), thread \((\d{1,9}),(\d{1,9}),(\d{1,9})\))");
  std::string name;
  std::string_view frames = std::string_view(rest).substr(0, rest.find("Detected an exception"));
  while (dumped.take_from(frames, &name)) finding.kernel = demangle(name);
  if (launched.is_in(rest, &finding.kernel)) address.replace_in(finding.kernel, "");
  const std::string_view device_part = std::string_view(rest).substr(0, rest.find("Traceback"));
  if (Location location; name.empty() && place.is_in(device_part, &location.file, &location.line))
    finding.device_stack = {location};
  if (Threads at; focus.is_in(rest, &at.block[0], &at.block[1], &at.block[2], &at.thread[0], &at.thread[1],
                              &at.thread[2])) {
    finding.threads = at;
  }
  if (!finding.kernel.empty())
    finding.message += fmt::format(", in kernel `{}`", short_function_name(finding.kernel));
}

void decode_xid(Finding& finding, const std::string&, const std::string& rest) {
  static const Pattern head(R"(Xid *\((?:PCI:)?([^)]+)\): *(\d+))");
  static const Pattern fault(
      R"(.{0,200}?faulted @ (0x\w+)\. Fault is of type \w+ ACCESS_TYPE_(?:VIRT_)?(\w+))");
  std::string bus;
  std::string number;
  if (!head.starts(rest, &bus, &number)) return;
  finding.message = fmt::format("Xid {} on the GPU at {}: {}", number, bus, finding.message);
  if (std::string address, kind; number == "31" && fault.starts(rest, &address, &kind)) {
    std::erase(address, '_');
    finding.message += fmt::format(" ({} at {})", kind == "READ" ? "a read" : "a write", address);
  }
}

void decode_symbol(Finding& finding, const std::string& lead, const std::string& rest) {
  static const Pattern library(R"(([^\s`]+\.so[.\d]*): *$)");
  static const Pattern symbol(R"(undefined symbol: *(\w+))");
  library.is_in(lead, &finding.library);
  if (std::string name; symbol.starts(rest, &name)) {
    const std::string file = finding.library.substr(finding.library.rfind('/') + 1);
    finding.message = fmt::format("{} needs `{}`, which no loaded library has",
                                  file.empty() ? "a library" : file, demangle(name));
  }
}

void decode_name(Finding& finding, const std::string&, const std::string& rest) {
  static const Pattern name(R"((\w+))");
  if (name.starts(rest, &finding.error))
    finding.message = fmt::format("{} ({})", finding.message, finding.error);
}

}  // namespace

Finding decode(const Message& message, const Excerpt& text) {
  using Decoder = void (*)(Finding&, const std::string& lead, const std::string& rest);
  static const std::map<std::string_view, Decoder> decoders = {
      {"assert", decode_assert},
      {"sanitizer", decode_sanitizer},
      {"exception", decode_exception},
      {"xid", decode_xid},
      {"symbol", decode_symbol},
      {"name", decode_name},
      {"size", [](Finding& finding, auto&, auto& rest) { decode_size(finding, rest); }}};
  Finding finding{.code = message.code, .message = message.row.text("summary")};
  if (const std::string& name = message.row.text("decode"); !name.empty()) {
    // Kernels' names fill a stack quickly.
    const size_t reach = name == "exception" ? text.after.size() : kLongestMessage;
    decoders.at(name)(finding, one_line(last_line(text.before, kLongestLead)),
                      one_line(std::string_view(text.after).substr(0, reach)));
  }
  if (message.error.empty()) return finding;
  finding.error = message.error;
  finding.message += fmt::format(" ({})", message.error);
  return finding;
}

std::string words_of(const Message& message, const Excerpt& text) {
  std::string_view rest = std::string_view(text.after).substr(0, kLongestMessage);
  if (message.row.text("decode") == "assert") rest = rest.substr(0, rest.find("failed"));
  // A wrapped exception starts on an earlier line.
  constexpr size_t kWrappedLead = 200;
  size_t start = text.before.size() - last_line(text.before, kLongestLead / 2).size();
  const size_t exception = text.before.rfind("Error: ");
  if (exception < start && text.before.size() - exception < kWrappedLead) start = exception;
  return text.before.substr(start).append(rest);
}

}  // namespace cuwhy::triage
