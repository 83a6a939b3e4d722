#include "inspect/data/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <set>
#include <utility>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "core/support/text.h"
#include "inspect/data/paths.h"
#include "report/encoding.h"
#include "report/labels.h"

namespace cuwhy::data {
namespace {

constexpr size_t kHeadSize = 512;

Result<std::string_view> read_open_file(int file, Buffer& buffer, u64 limit) {
  struct stat status {};
  if (fstat(file, &status) != 0) return Error{std::strerror(errno)};
  if (!S_ISREG(status.st_mode)) return Error{"it is not a regular file"};
  const u64 size = status.st_size;
  if (size > limit) return error("it is larger than the limit of {}", byte_size(limit));
  u8* bytes = buffer.reset(size + 1);
  u64 done = 0;
  for (ssize_t got = 1; done < size && got != 0; done += std::max<ssize_t>(got, 0)) {
    got = read(file, bytes + done, size - done);
    if (got < 0 && errno != EINTR) return Error{std::strerror(errno)};
  }
  bytes[done] = 0;
  return text_of(bytes, done);
}

bool is_hidden(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

struct Walk {
  std::vector<Unchecked>& unchecked;
  std::vector<std::string> files;
  std::set<std::pair<dev_t, ino_t>> entered;  // Links can form loops.
  std::vector<std::string> linked_folders;    // Entered last, so that a file gets its real name.

  void enter(const std::string& folder) {
    DIR* listing = opendir(folder.c_str());
    if (listing == nullptr) return unchecked.push_back({.name = folder, .reason = std::strerror(errno)});
    struct stat status {};
    const bool is_new =
        fstat(dirfd(listing), &status) != 0 || entered.emplace(status.st_dev, status.st_ino).second;
    std::vector<std::string> folders;
    while (const dirent* entry = is_new ? readdir(listing) : nullptr) {
      if (is_hidden(entry->d_name)) continue;
      std::string path = folder == "." ? entry->d_name : join_path(folder, entry->d_name);
      const bool is_file = entry->d_type == DT_REG || (entry->d_type != DT_DIR && !is_folder(path));
      (is_file ? files : (entry->d_type == DT_LNK ? linked_folders : folders)).push_back(std::move(path));
    }
    closedir(listing);
    for (const std::string& each : folders) enter(each);
  }
};

}  // namespace

Result<std::string_view> read_bytes(const std::string& path, Buffer& buffer, u64 limit) {
  // Opening a pipe would wait for its writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return Error{std::strerror(errno)};
  Result<std::string_view> bytes = read_open_file(file, buffer, limit);
  close(file);
  return bytes;
}

Result<std::string> read_text(const std::string& path, u64 limit) {
  Buffer file;
  const Result<std::string_view> bytes = read_bytes(path, file, limit);
  if (!bytes) return bytes.error();
  std::string converted;
  const std::string_view text = report::as_utf8(*bytes, converted);
  if (text.find('\0') != std::string_view::npos) return Error{"it is not a text file"};
  return std::string(text);
}

std::string read_head(const std::string& path) {
  std::string head(kHeadSize, '\0');
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {};
  head.resize(std::max<ssize_t>(read(file, head.data(), head.size()), 0));
  close(file);
  return head;
}

std::string_view take_line(std::string_view& text) {
  const size_t end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  return line;
}

Result<std::vector<std::string>> read_list(const std::string& path) {
  constexpr u64 kLongestList = 1 << 24;
  const Result<std::string> text = read_text(path);
  if (!text) return text.error();
  u64 count = 0;
  for (std::string_view rest = *text; !rest.empty();) {
    if (!trimmed(take_line(rest)).empty() && ++count > kLongestList)
      return error("it has more than the limit of {} entries", report::grouped(kLongestList));
  }
  std::vector<std::string> entries;
  entries.reserve(count);
  for (std::string_view rest = *text; !rest.empty();) {
    if (const std::string_view entry = trimmed(take_line(rest)); !entry.empty()) entries.emplace_back(entry);
  }
  return entries;
}

std::vector<std::string> list_files(const std::string& folder, std::vector<Unchecked>& unchecked) {
  Walk walk{unchecked};
  walk.enter(folder);
  while (!walk.linked_folders.empty()) {
    std::vector<std::string> folders = std::exchange(walk.linked_folders, {});
    std::ranges::sort(folders);
    for (const std::string& each : folders) walk.enter(each);
  }
  std::ranges::sort(walk.files);
  return std::move(walk.files);
}

}  // namespace cuwhy::data
