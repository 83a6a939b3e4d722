#include "cli/sandbox.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <mntent.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>

#include "core/support/files.h"
#include "core/support/integers.h"

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

// Beside a mount point, larger files are read-only, since they would have to be copied.
constexpr u64 kLargestCopy = 1 << 20;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::system_error(errno, std::generic_category(), what);
}

void write_setting(const char* path, const std::string& text) {
  require(static_cast<bool>(std::ofstream(path) << text << std::flush),
          fmt::format("cannot write `{}`", path));
}

void enter_namespaces(bool has_network) {
  const int kinds = CLONE_NEWNS | CLONE_NEWIPC | (has_network ? 0 : CLONE_NEWNET);
  if (unshare(kinds) != 0) {
    const std::string user = fmt::format("{0} {0} 1", geteuid());
    const std::string group = fmt::format("{0} {0} 1", getegid());
    require(unshare(CLONE_NEWUSER | kinds) == 0, "cannot make a user namespace");
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", user);
    write_setting("/proc/self/gid_map", group);
  }
  require(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "cannot change mounts");
  if (has_network) return;
  // The job's own ranks meet there.
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  const int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  require(ioctl(control, SIOCSIFFLAGS, &loopback) == 0, "cannot start the loopback interface");
  close(control);
}

std::set<std::string> mount_points() {
  std::set<std::string> points;
  std::FILE* table = setmntent("/proc/self/mounts", "re");
  require(table != nullptr, "cannot list the mounts");
  while (const mntent* entry = getmntent(table)) points.insert(entry->mnt_dir);
  endmntent(table);
  return points;
}

bool is_below(const std::string& path, const std::string& folder) {
  return path.size() > folder.size() && path.starts_with(folder) && path[folder.size()] == '/';
}

// An overlay cannot span mounts. So a folder with mounts below it is made anew, and each other one gets an
// overlay.
class Mirror {
 public:
  Mirror(const std::string& layers, std::vector<std::string> paths)
      : layers_(layers), root_(layers + "/root"), paths_(std::move(paths)) {
    // Not every file system can hold an overlay's changes.
    const auto holds_changes = [&] {
      return overlay(made(layers_ + "/empty"), made(layers_ + "/trial"), {});
    };
    if (!holds_changes()) {
      require(mount("tmpfs", layers_.c_str(), "tmpfs", 0, "mode=0700") == 0 && holds_changes(),
              "cannot mount an overlay, which takes Linux 5.11 or later");
    }
    umount((layers_ + "/trial").c_str());
    rebuild("");
  }

  const std::string& root() const { return root_; }

  void share(const std::string& path) const {
    fs::create_directories(root_ + path);
    require(mount(path.c_str(), (root_ + path).c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0,
            fmt::format("cannot mount `{}`", path));
  }

  // `path` is not rebuilt, and has no mounts below it.
  void cover(const std::string& path) {
    std::vector<std::string> inside;
    for (const std::string& each : paths_) {
      if (is_below(each, path)) inside.push_back(each.substr(path.size()));
    }
    if (!overlay(path, made(root_ + path), inside)) mount_read_only(path);
  }

 private:
  static std::string made(const std::string& folder) {
    mkdir(folder.c_str(), 0755);
    return folder;
  }

  // A folder that is there already need not be copied up, which fails for one of another user's.
  bool overlay(const std::string& lower, const std::string& target, const std::vector<std::string>& inside) {
    const std::string layer = made(fmt::format("{}/{}", layers_, count_++));
    const std::string upper = made(layer + "/upper");
    std::error_code ignored;
    fs::permissions(upper, fs::status(lower, ignored).permissions() | fs::perms::owner_all, ignored);
    for (const std::string& each : inside) fs::create_directories(upper + each, ignored);
    // The options have no quoting that all kernels read.
    const int folder = open(lower.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    const int changes = open(layer.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    made(layer + "/work");
    const std::string options = fmt::format(
        "lowerdir=/proc/self/fd/{0},upperdir=/proc/self/fd/{1}/upper,workdir=/proc/self/fd/{1}/work", folder,
        changes);
    const auto attempt = [&](const char* more) {
      return mount("overlay", target.c_str(), "overlay", 0, (options + more).c_str()) == 0;
    };
    // The first lets folders be renamed, and needs privileges.
    const bool is_mounted = attempt(",redirect_dir=on") || attempt(",userxattr") || attempt("");
    const int failure = errno;
    close(folder);
    close(changes);
    errno = failure;
    return is_mounted;
  }

  // One that cannot be mounted stays empty.
  void mount_read_only(const std::string& path) const {
    const std::string target = root_ + path;
    struct statvfs before {};
    if (statvfs(path.c_str(), &before) != 0 ||
        mount(path.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) != 0)
      return;
    // These may not be dropped, and statvfs numbers them as mount does.
    const u64 kept = before.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    require(mount(nullptr, target.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, nullptr) == 0,
            fmt::format("cannot protect `{}`", path));
  }

  // Also those that we know of in a folder that cannot be listed.
  std::set<std::string> children_of(const std::string& folder) const {
    std::set<std::string> children;
    for (const FolderEntry& entry : entries_of(folder + '/'))
      children.insert(fmt::format("{}/{}", folder, entry.name));
    const auto add = [&](const std::string& path) {
      if (is_below(path, folder)) children.insert(path.substr(0, path.find('/', folder.size() + 1)));
    };
    std::ranges::for_each(mounts_, add);
    std::ranges::for_each(paths_, add);
    return children;
  }

  void rebuild(const std::string& folder) {
    made(root_ + folder);
    for (const std::string& path : children_of(folder)) {
      std::error_code failure;
      const fs::file_status status = fs::symlink_status(path, failure);
      if (path == "/proc" || path == "/sys" || path == "/dev") {
        share(path);
      } else if (fs::is_symlink(status)) {
        fs::copy_symlink(path, root_ + path, failure);
      } else if (fs::is_directory(status)) {
        const bool has_mounts =
            std::ranges::any_of(mounts_, [&](const std::string& each) { return is_below(each, path); });
        has_mounts ? rebuild(path) : cover(path);
      } else if (fs::is_regular_file(status)) {
        mirror_file(path);
      }
    }
  }

  void mirror_file(const std::string& path) const {
    std::error_code failure;
    if (fs::file_size(path, failure) <= kLargestCopy && fs::copy_file(path, root_ + path, failure)) {
      // Python checks its bytecode by this.
      fs::last_write_time(root_ + path, fs::last_write_time(path, failure), failure);
    } else if (std::ofstream(root_ + path)) {
      mount_read_only(path);
    }
  }

  std::set<std::string> mounts_ = mount_points();
  std::string layers_;
  std::string root_;
  std::vector<std::string> paths_;
  size_t count_ = 0;
};

}  // namespace

Sandbox::Sandbox(const std::string& session, std::vector<std::string> paths, bool has_network)
    : layers_(fs::path(session).parent_path(), "cuwhy-changes"),
      session_(session),
      has_network_(has_network) {
  paths.push_back(session);
  for (const std::string& path : paths) {
    std::error_code missing;
    fs::path folder = fs::weakly_canonical(fs::absolute(path, missing), missing);
    while (!missing && folder.has_relative_path() && !is_folder(folder)) folder = folder.parent_path();
    if (!missing) paths_.push_back(folder);
  }
}

void Sandbox::enter() const {
  const fs::path here = fs::current_path();
  enter_namespaces(has_network_);
  Mirror mirror(layers_.path(), paths_);
  if (is_folder("/dev/shm")) mirror.cover("/dev/shm");
  mirror.share(session_);
  require(chroot(mirror.root().c_str()) == 0 && chdir(here.c_str()) == 0,
          "cannot enter the copy of the file system");
}

}  // namespace cuwhy::cli
