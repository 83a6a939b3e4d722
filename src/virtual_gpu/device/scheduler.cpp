#include "virtual_gpu/device/scheduler.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "core/session/journal.h"
#include "core/support/thread_pool.h"
#include "virtual_gpu/device/like_hardware.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/work.h"

namespace cuwhy::device {
namespace {

using namespace std::chrono_literals;

// How long other threads of the program get to release a kernel, by a CUDA call or by a plain store.
constexpr auto kPatienceForCalls = 5s;
constexpr auto kPatienceForStores = 20s;
constexpr auto kRetryInterval = 2ms;

struct Queues {
  std::vector<SharedStream> busy;
  std::deque<std::function<void()>> host_functions;
  std::condition_variable_any changed;
  Clock::time_point last_progress;
  // As of the latest pass over the queues.
  SharedStream spinning;
  bool spins_on_host_memory = false;
  bool moving = false;
};

auto& queues = *new Queues;
thread_local bool calls_host_functions = false;

class AtSite {
 public:
  explicit AtSite(const CallSite& site) : call_(this_thread().call) {
    this_thread().work_site = &site;
    this_thread().runs_queued_work = true;
    this_thread().call = site.call;
  }
  ~AtSite() {
    this_thread().work_site = nullptr;
    this_thread().runs_queued_work = false;
    this_thread().call = call_;
  }

 private:
  const char* call_;
};

bool is_our_thread(int tasks, const char* id) {
  std::array<char, 16> name{};
  const int file = openat(tasks, fmt::format("{}/comm", id).c_str(), O_RDONLY | O_CLOEXEC);
  const bool named = file >= 0 && read(file, name.data(), name.size() - 1) > 0;
  if (file >= 0) close(file);
  return named && std::string_view(name.data()).starts_with("cuwhy-");
}

bool program_has_one_thread() {
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return false;
  int threads = 0;
  while (const dirent* task = readdir(tasks)) {
    if (task->d_name[0] != '.' && !is_our_thread(dirfd(tasks), task->d_name)) ++threads;
  }
  closedir(tasks);
  return threads <= 1;
}

Progress advance_head(Stream& stream) {
  Operation& operation = *stream.queue.front();
  const AtSite at(operation.site);
  try {
    return execute_in(stream, [&] { return operation.advance(); });
  } catch (const std::exception& failure) {
    session::log(Unchecked{.name = operation.site.call,
                           .reason = fmt::format("cuwhy failed: {}", failure.what()),
                           .skipped_work = true});
    keep_fault(stream.device, Status::Unknown);
    return Progress::Done;
  }
}

// Returns whether anything finished.
bool pass_over_queues() {
  queues.spinning = nullptr;
  queues.spins_on_host_memory = queues.moving = false;
  bool finished_any = false;
  bool memory_changed = false;
  int spinners = 0;
  for (const SharedStream& stream : std::vector(queues.busy)) {
    Progress progress = Progress::Done;
    while (!stream->queue.empty() && (progress = advance_head(*stream)) == Progress::Done) {
      stream->queue.pop_front();
      finished_any = true;
    }
    queues.moving |= progress == Progress::OnHost;
    queues.spins_on_host_memory |= progress == Progress::WaitingForHost;
    if (progress != Progress::Stuck && progress != Progress::WaitingForHost) continue;
    if (spinners++ == 0) queues.spinning = stream;
    memory_changed |= stream->queue.front()->changed_memory();
  }
  // Kernels that take turns each look stuck.
  queues.moving |= spinners > 1 && memory_changed;
  std::erase_if(queues.busy, [](const SharedStream& stream) { return stream->queue.empty(); });
  if (finished_any || queues.moving) queues.last_progress = Clock::now();
  return finished_any;
}

void end_spinning_kernel(bool proved) {
  const SharedStream stream = std::exchange(queues.spinning, nullptr);
  const SharedOperation operation = std::move(stream->queue.front());
  stream->queue.pop_front();
  queues.last_progress = Clock::now();
  const AtSite at(operation->site);
  operation->give_up(proved);
}

// A kernel may count its polls and give up. So while the host can store nothing, it runs until it repeats.
void run_without_host() {
  if (!queues.spins_on_host_memory || queues.moving || !program_has_one_thread()) return;
  for (const SharedStream& stream : queues.busy) stream->queue.front()->expect_nothing_from_host();
  advance_queues();
}

// `host_waits`: this thread will do nothing more until the work is done.
void end_hopeless_kernel(bool host_waits) {
  if (!queues.spinning || queues.moving) return;
  const auto patience = host_waits && !queues.spins_on_host_memory ? kPatienceForCalls : kPatienceForStores;
  if (host_waits && program_has_one_thread()) {
    if (!queues.spins_on_host_memory) end_spinning_kernel(true);
  } else if (Clock::now() - queues.last_progress > patience) {
    end_spinning_kernel(!queues.spins_on_host_memory);
  }
}

// Exit does not wait for a GPU, but what was still queued then has not been checked.
void settle_at_exit() {
  if (in_forked_child()) return;
  const std::lock_guard lock(machine().mutex);
  const auto deadline = Clock::now() + 1s;
  advance_queues();
  while (queues.moving && Clock::now() < deadline) {
    queues.changed.wait_for(machine().mutex, kRetryInterval);
    advance_queues();
  }
  while (queues.spinning) {
    end_spinning_kernel(false);
    advance_queues();
  }
  if (queues.busy.empty()) return;
  session::log(Unchecked{.name = "work behind a host function",
                         .reason = "the program ended before the function returned",
                         .help = "call cudaDeviceSynchronize before the program ends"});
  queues.busy.clear();
}

void retry_for_ever() {
  const std::lock_guard lock(machine().mutex);
  while (true) {
    queues.changed.wait(machine().mutex, [] { return !queues.busy.empty(); });
    const auto started = Clock::now();
    if (is_due_in_background()) advance_queues();
    // Leave the lock free for at least half of the time.
    const auto rest = std::max<Clock::duration>(kRetryInterval, Clock::now() - started);
    machine().mutex.unlock();
    std::this_thread::sleep_for(rest);
    machine().mutex.lock();
  }
}

void call_host_functions_for_ever() {
  calls_host_functions = true;
  const std::lock_guard lock(machine().mutex);
  while (true) {
    queues.changed.wait(machine().mutex, [] { return !queues.host_functions.empty(); });
    const auto function = std::move(queues.host_functions.front());
    queues.host_functions.pop_front();
    machine().mutex.unlock();
    function();
    machine().mutex.lock();
    advance_queues();
  }
}

class HostFunction final : public Operation, public std::enable_shared_from_this<HostFunction> {
 public:
  explicit HostFunction(std::function<void()> function) : function_(std::move(function)) {}

  Progress advance() override {
    if (returned_.exchange(false)) {
      posted_ = false;
      return Progress::Done;
    }
    if (std::exchange(posted_, true)) return Progress::OnHost;
    // The function may tell the program's other threads, in a way that we cannot see.
    host_waits_for(clock_of(Executing::current()->stream));
    call_on_host_thread([self = shared_from_this()] {
      const AtSite at(self->site);
      self->function_();
      self->returned_ = true;
    });
    return Progress::OnHost;
  }

 private:
  std::function<void()> function_;
  bool posted_ = false;
  std::atomic<bool> returned_ = false;
};

}  // namespace

const std::vector<SharedStream>& busy_streams() { return queues.busy; }

void register_exit_handler() { [[maybe_unused]] static const int registered = std::atexit(settle_at_exit); }

void enqueue(Stream& stream, SharedOperation operation) {
  static std::once_flag started;
  std::call_once(started, [] {
    start_thread("cuwhy-retry", retry_for_ever);
    register_exit_handler();
  });
  if (queues.busy.empty()) queues.last_progress = Clock::now();
  const SharedStream shared = stream.shared_from_this();
  if (std::ranges::count(queues.busy, shared) == 0) queues.busy.push_back(shared);
  stream.queue.push_back(std::move(operation));
  queues.changed.notify_all();
}

void advance_queues() {
  if (queues.busy.empty()) return;
  while (pass_over_queues()) queues.changed.notify_all();
}

Status wait_until(const std::function<bool()>& done) {
  while (true) {
    advance_queues();
    if (done()) return Status::Success;
    if (calls_host_functions) {
      return refuse(
          Status::NotPermitted,
          {.code = Code::BadArgument,
           .message = fmt::format("{} waits for a stream inside a host function", this_thread().call),
           .help = {"a host function must make no CUDA calls: hand the work to another thread"}});
    }
    run_without_host();
    if (done()) return Status::Success;
    end_hopeless_kernel(true);
    queues.changed.wait_for(machine().mutex, queues.moving ? kRetryInterval / 20.0 : kRetryInterval);
  }
}

void wait_for_device(int device) {
  // A host function would wait for itself. What is ahead of it in its stream is done.
  if (queues.busy.empty() || calls_host_functions) return;
  wait_until([device] {
    return std::ranges::none_of(queues.busy,
                                [device](const SharedStream& stream) { return stream->device == device; });
  });
}

bool poll(const std::function<bool()>& done) {
  if (done()) return true;
  advance_queues();
  end_hopeless_kernel(false);
  return done();
}

void call_on_host_thread(std::function<void()> function) {
  static std::once_flag started;
  std::call_once(started, start_thread, "cuwhy-callback", call_host_functions_for_ever);
  queues.host_functions.push_back(std::move(function));
  queues.changed.notify_all();
}

SharedOperation host_function_operation(std::function<void()> function) {
  return std::make_shared<HostFunction>(std::move(function));
}

}  // namespace cuwhy::device
