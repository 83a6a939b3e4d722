#include "virtual_gpu/device/native_stack.h"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <climits>
#include <map>
#include <mutex>

#include "core/support/fork.h"

// Set by the linker, around this library's code.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace cuwhy::device {
namespace {

constexpr size_t kMostStacksKept = 1 << 14;

std::mutex stacks_mutex;
const HeldAcrossFork<stacks_mutex> kStacksHeld;
auto& known_stacks = *new std::map<std::vector<u64>, SharedStack>;

bool is_ours(u64 address) {
  return address >= reinterpret_cast<u64>(__ehdr_start) && address < reinterpret_cast<u64>(__etext);
}

std::string executable_path() {
  std::array<char, PATH_MAX> path{};
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  return length > 0 ? std::string(path.data(), length) : "?";
}

}  // namespace

std::vector<u64> calling_addresses(size_t most) {
  std::vector<u64> addresses;
  addresses.reserve(most);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& found = *static_cast<std::vector<u64>*>(state);
        const u64 address = _Unwind_GetIP(context);
        if (address != 0 && !is_ours(address)) found.push_back(address - 1);
        return found.size() < found.capacity() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &addresses);
  return addresses;
}

// Not dladdr: that waits for a library's constructors on another thread, which may be waiting for us.
Frame frame_at(u64 address) {
  Frame frame{.binary = "?", .offset = address};
  dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t, void* state) {
        auto& found = *static_cast<Frame*>(state);
        const u64 offset = found.offset - binary->dlpi_addr;
        for (int i = 0; i < binary->dlpi_phnum; ++i) {
          const auto& segment = binary->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
          found.binary = *binary->dlpi_name == '\0' ? executable_path() : binary->dlpi_name;
          found.offset = offset;
          return 1;
        }
        return 0;
      },
      &frame);
  return frame;
}

SharedStack native_stack() {
  std::vector<u64> addresses = calling_addresses();
  const std::lock_guard lock(stacks_mutex);
  if (const auto found = known_stacks.find(addresses); found != known_stacks.end()) return found->second;
  auto stack = std::make_shared<Stack>();
  for (const u64 address : addresses) stack->push_back(frame_at(address));
  if (known_stacks.size() >= kMostStacksKept) known_stacks.clear();
  return known_stacks[std::move(addresses)] = stack;
}

}  // namespace cuwhy::device
