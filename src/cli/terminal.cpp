#include "cli/terminal.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "core/support/environment.h"
#include "report/secrets.h"
#include "report/unicode.h"

namespace cuwhy::cli {
namespace {

constexpr std::string_view kSaveCursor = "\0337";
constexpr std::string_view kRestoreCursor = "\0338";
// One row down, scrolling if need be, and up again: the cursor is then off the last row, in its old column.
constexpr std::string_view kMakeRoom = "\033D\033[A";

bool understands_escapes() { return isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb"; }

}  // namespace

void print_to_stderr(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written > 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      // The program made the descriptor that we share non-blocking.
      pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

void complain(std::string_view message) {
  print_to_stderr(fmt::format("cuwhy: {}\n", report::printable(report::masked(message))));
}

bool wants_colour() { return understands_escapes() && environment_variable("NO_COLOR").empty(); }

bool StatusLine::available() { return understands_escapes() && tcgetpgrp(STDERR_FILENO) == getpgrp(); }

void StatusLine::show(std::string_view text) {
  winsize size{};
  if (!available() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 3 || size.ws_col < 2)
    return;
  std::string output;
  if (row_ != size.ws_row) {
    hide();
    row_ = size.ws_row;
    output = fmt::format("{}{}\033[1;{}r{}", kMakeRoom, kSaveCursor, row_ - 1, kRestoreCursor);
  }
  // In one write, which a terminal does not interleave with the program's.
  print_to_stderr(fmt::format("{}{}\033[{};1H\033[2K{}{}", output, kSaveCursor, row_,
                              text.substr(0, size.ws_col - 1), kRestoreCursor));
}

void StatusLine::hide() {
  if (row_ == 0) return;
  print_to_stderr(fmt::format("{}\033[r\033[{};1H\033[2K{}", kSaveCursor, row_, kRestoreCursor));
  row_ = 0;
}

}  // namespace cuwhy::cli
