// The HDF5 library can crash or loop on a damaged file, and has one lock for all threads. So each file is
// read by a child process.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <utility>

#include "core/support/strings.h"
#include "inspect/data/formats/archive.h"
#include "inspect/data/formats/hdf5_reader.h"

namespace cuwhy::data {
namespace {

constexpr timeval kPatience = {.tv_sec = 60};

[[noreturn]] void be_reader(const std::string& path, int socket) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  close(STDERR_FILENO);
  serve_hdf5(path, socket);
  _exit(0);
}

class Hdf5 : public Archive {
 public:
  explicit Hdf5(Buffer& buffer) : buffer_(buffer) {}
  Hdf5(const Hdf5&) = delete;
  ~Hdf5() override {
    if (child_ > 0) {
      kill(child_, SIGKILL);
      waitpid(child_, nullptr, 0);
    }
    if (socket_ >= 0) close(socket_);
  }

  Result<> open(const std::string& path) {
    if (!start_reader(path)) return error("no process could be started to read it: {}", std::strerror(errno));
    Hdf5Reply reply;
    const Result<std::string_view> list = receive(reply);
    if (!list) return list.error();
    if (list->empty()) return Error{"it holds no arrays"};
    names = split(list->substr(0, list->size() - 1), std::string_view("\0", 1));
    return {};
  }

  Result<Mask> read(size_t index) override {
    const u64 request = index;
    if (!lost_) send(socket_, &request, sizeof(request), MSG_NOSIGNAL);
    Hdf5Reply reply;
    const Result<std::string_view> elements = receive(reply);
    if (!elements) return elements.error();
    return with_data({.shape = {reply.shape.begin(), reply.shape.begin() + reply.rank},
                      .element = reply.element,
                      .width = reply.width},
                     *elements);
  }

 private:
  bool start_reader(const std::string& path) {
    // Another thread's child must not inherit this child's end, which would hide its death.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return false;
    socket_ = ends[0];
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof(kPatience));
    child_ = fork();
    if (child_ == 0) be_reader(path, ends[1]);
    close(ends[1]);
    return child_ > 0;
  }

  bool fill(u8* bytes, size_t size) const {
    while (size > 0) {
      const ssize_t got = recv(socket_, bytes, size, 0);
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) return false;
      bytes += got;
      size -= got;
    }
    return true;
  }

  Result<std::string_view> receive(Hdf5Reply& reply) {
    const Error gone{"the HDF5 library crashed or stalled on it; it is probably damaged"};
    // It stays set if anything below fails, since the replies are then out of step.
    if (std::exchange(lost_, true) || !fill(reinterpret_cast<u8*>(&reply), sizeof(reply))) return gone;
    if (reply.size > kLargestData || reply.rank > reply.shape.size()) return gone;
    u8* bytes = buffer_.reset(reply.size);
    if (!fill(bytes, reply.size)) return gone;
    lost_ = false;
    if (reply.failed) return Error{std::string(text_of(bytes, reply.size))};
    return text_of(bytes, reply.size);
  }

  Buffer& buffer_;
  int socket_ = -1;
  pid_t child_ = -1;
  bool lost_ = false;
};

}  // namespace

Opened open_hdf5(const std::string& path, Workspace& workspace) {
  auto file = std::make_unique<Hdf5>(workspace.unpacked);
  if (const Result<> opened = file->open(path); !opened) return opened.error();
  return std::unique_ptr<Archive>(std::move(file));
}

}  // namespace cuwhy::data
