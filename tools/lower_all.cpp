// Lowers every kernel in the fat binaries of the given files, and counts what the engine cannot execute.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "core/binary/fatbin.h"
#include "core/support/thread_pool.h"
#include "virtual_gpu/engine/module.h"
#include "virtual_gpu/engine/program.h"

namespace {

using namespace cuwhy;

struct Census {
  std::mutex mutex;
  std::atomic<u64> kernels = 0;
  u64 refused = 0;
  std::map<std::string, u64> problems;

  void refuse(const std::set<std::string>& reasons) {
    const std::lock_guard lock(mutex);
    ++refused;
    for (const std::string& reason : reasons) ++problems[reason];
  }
};

Result<binary::Bytes> map_file(const char* path) {
  const int file = open(path, O_RDONLY);
  const off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (data == MAP_FAILED) return error("cannot read {}", path);
  return binary::Bytes(static_cast<const u8*>(data), size);
}

// Fat binaries are 8-byte aligned in their section.
void find_ptx(binary::Bytes bytes, std::vector<binary::Image>& images) {
  constexpr int kNewest = 1000;
  for (size_t at = 0; at < bytes.size(); at += 8) {
    if (!binary::is_fatbin(bytes.subspan(at))) continue;
    const auto fatbin = binary::read_fatbin(bytes.subspan(at));
    if (!fatbin) continue;
    if (const binary::Image* image = fatbin->best_ptx(kNewest)) images.push_back(*image);
    at += round_up(fatbin->size, 8) - 8;
  }
}

void lower_module(const binary::Image& image, Census& census) {
  memory::AddressSpace memory;
  auto text = binary::unpack(image);
  if (!text) return census.refuse({text.error().message});
  const auto module = engine::Module::load(std::move(*text), memory, 0);
  if (!module) return census.refuse({module.error().message});
  for (const std::string& name : (*module)->kernel_names()) {
    ++census.kernels;
    const auto kernel = (*module)->kernel(name);
    if (!kernel) {
      census.refuse({kernel.error().message});
    } else if (const auto& unsupported = (*kernel)->program->unsupported; !unsupported.empty()) {
      census.refuse({unsupported.begin(), unsupported.end()});
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<binary::Image> images;
  for (const char* path : std::span(argv + 1, argc - 1)) {
    const auto bytes = map_file(path);
    if (!bytes) throw std::runtime_error(bytes.error().message);
    find_ptx(*bytes, images);
  }
  if (images.empty()) throw std::runtime_error("no PTX found; usage: lower-all LIBRARY...");
  Census census;
  std::atomic<size_t> next = 0;
  run_on_workers(worker_count(), [&] {
    for (size_t index = next++; index < images.size(); index = next++) lower_module(images[index], census);
  });
  for (const auto& [problem, count] : census.problems) fmt::print("{:6} {}\n", count, problem);
  fmt::print("{} modules, {} kernels, {} cannot be executed\n", images.size(), census.kernels.load(),
             census.refused);
  return census.refused == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  fmt::print(stderr, "lower-all: {}\n", failure.what());
  return 2;
}
