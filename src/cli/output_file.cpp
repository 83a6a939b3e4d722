#include "cli/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/support/files.h"

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // As in Linux.

Result<> status_of(bool succeeded) { return succeeded ? Result<>() : Error{std::strerror(errno)}; }

std::string folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

bool is_filled_file(const struct stat& status) { return S_ISREG(status.st_mode) && status.st_size > 0; }

Result<> write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      // The program made a descriptor that we share non-blocking.
      pollfd room{.fd = file, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return status_of(false);
    }
  }
  return {};
}

Result<> write_and_close(int file, std::string_view text) {
  const Result<> written = write_all(file, text);
  const Result<> closed = status_of(close(file) == 0);
  return written ? closed : written;
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : target_(path) {
  std::error_code no_link;
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path next = fs::read_symlink(target_, no_link);
    if (no_link) return;
    const std::string folder = real_path(folder_of(target_));
    if (folder == real_path("/proc/self/fd")) descriptor_ = std::stoi(fs::path(target_).filename());
    // There, a link's text need not be a path: "pipe:[7]".
    if (folder.starts_with("/proc/")) return;
    target_ = folder / next;
  }
}

bool OutputFile::has_contents() const {
  struct stat status {};
  return !descriptor_ && stat(target_.c_str(), &status) == 0 && is_filled_file(status);
}

// It does not open the file, since closing a pipe again would end its reader.
Result<> OutputFile::check_writable() const {
  if (descriptor_) {
    const bool only_reads = (fcntl(*descriptor_, F_GETFL) & O_ACCMODE) == O_RDONLY;
    return only_reads ? Error{"it is open for reading only"} : Result<>();
  }
  if (is_folder(target_)) return Error{std::strerror(EISDIR)};
  if (access(target_.c_str(), W_OK) == 0) return {};
  return status_of(errno == ENOENT && access(folder_of(target_).c_str(), W_OK | X_OK) == 0);
}

// A file that is mounted into a container cannot be removed, nor one in a folder that is not ours.
Result<> OutputFile::discard() const {
  return status_of(unlink(target_.c_str()) == 0 || errno == ENOENT || truncate(target_.c_str(), 0) == 0);
}

Result<> OutputFile::write(std::string_view text) const {
  if (descriptor_) return write_all(*descriptor_, text);
  // Whoever made an empty file may hold it open, as Python's NamedTemporaryFile does. One with contents is
  // from another run that ended just now, and must not be mixed with ours.
  struct stat status {};
  const bool stays = stat(target_.c_str(), &status) == 0 && !is_filled_file(status);
  return stays ? write_in_place(text) : write_by_renaming(text);
}

Result<> OutputFile::write_in_place(std::string_view text) const {
  const int file = open(target_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  if (file < 0) return status_of(false);
  Result<> written = write_and_close(file, text);
  std::error_code not_regular;
  if (!written) fs::resize_file(target_, 0, not_regular);
  return written;
}

Result<> OutputFile::write_by_renaming(std::string_view text) const {
  std::string unfinished = folder_of(target_) + "/.cuwhy-unfinished-XXXXXX";
  const int file = mkostemp(unfinished.data(), O_CLOEXEC);
  if (file < 0) return status_of(false);
  const mode_t mask = umask(0);
  umask(mask);
  fchmod(file, 0666 & ~mask);
  Result<> written = write_and_close(file, text);
  if (written) written = status_of(std::rename(unfinished.c_str(), target_.c_str()) == 0);
  if (!written) unlink(unfinished.c_str());
  return written;
}

}  // namespace cuwhy::cli
