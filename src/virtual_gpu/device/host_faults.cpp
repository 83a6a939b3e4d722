#include "virtual_gpu/device/host_faults.h"

#include <fmt/core.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core/session/journal.h"
#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/native_stack.h"
#include "virtual_gpu/device/work/unawaited_results.h"

namespace cuwhy::device {
namespace {

struct sigaction before_segv;
struct sigaction before_bus;

// A device address is not canonical, so the processor does not say which address it refused. These are the
// values that the x86 instruction makes its addresses from.
std::vector<u64> address_operands(const mcontext_t& machine) {
  constexpr std::array kRegisters = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                     REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  constexpr std::string_view kPrefixes = "\x66\x67\xF0\xF2\xF3\x2E\x3E";
  const auto value = [&](u32 number) -> u64 { return machine.gregs[kRegisters[number]]; };
  const u8* code = host_pointer(machine.gregs[REG_RIP]);
  while (kPrefixes.find(static_cast<char>(*code)) != std::string_view::npos) ++code;
  u32 rex = *code >> 4 == 4 ? *code++ : 0;
  if (*code >= 0xA4 && *code <= 0xAF) return {value(6), value(7)};  // The string instructions.
  if (*code == 0xC4 || *code == 0x62) rex = ~code[1] >> 5;          // VEX and EVEX.
  const bool is_long = *code == 0x0F && (code[1] == 0x38 || code[1] == 0x3A);
  code += *code == 0x62 ? 5 : *code == 0xC4 ? 4 : *code == 0xC5 || is_long ? 3 : *code == 0x0F ? 2 : 1;
  if (*code >> 6 == 3) return {};
  if (*code % 8 != 4) return {value(*code % 8 + rex % 2 * 8)};
  return {value(code[1] % 8 + rex % 2 * 8), value(code[1] / 8 % 8 + (rex & 2) * 4)};
}

// From the instruction that faulted, without the frame that delivers the signal.
Stack interrupted_stack(const mcontext_t& machine) {
  const SharedStack whole = current_stack();
  Stack stack = whole ? *whole : Stack{};
  const Frame faulted = frame_at(machine.gregs[REG_RIP]);
  const auto first = std::ranges::find_if(stack, [&](const Frame& frame) {
    return frame.binary == faulted.binary && frame.offset + 1 == faulted.offset;
  });
  if (first == stack.end()) return stack;
  *first = faulted;
  return {first, stack.end()};
}

void report_device_pointer(const mcontext_t& state) {
  for (const u64 address : address_operands(state)) {
    const auto owner =
        address >= memory::kFirstDeviceAddress ? machine().memory.nearest(address) : std::nullopt;
    if (!owner) continue;
    Finding finding{
        .code = Code::InvalidPointer,
        .message = "host code read or wrote through a pointer to device memory",
        .stack = interrupted_stack(state),
        .memory = checks::object_for(*owner).description,
        .causes = {{.id = CauseId::WrongDevice,
                    .confidence = Confidence::Proved,
                    .message = fmt::format("only kernels can use the memory of GPU {}", owner->device)}},
        .help = {"copy it with cudaMemcpy (in PyTorch, `.cpu()`), or allocate it with cudaMallocManaged"}};
    checks::add_history(finding, *owner);
    session::log(finding);
    return;
  }
}

void handle(int signal, siginfo_t* about, void* context) {
  const mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
  const int kept_errno = errno;
  try {
    if (about->si_code == SI_KERNEL && !in_forked_child()) report_device_pointer(state);
    if (signal == SIGSEGV && about->si_code == SEGV_ACCERR &&
        uncover_result(address_of(about->si_addr), [&] { return interrupted_stack(state); })) {
      errno = kept_errno;
      return;
    }
  } catch (const std::exception&) {
    // The signal goes on without a finding.
  }
  const struct sigaction& before = signal == SIGSEGV ? before_segv : before_bus;
  if (before.sa_handler != SIG_DFL && before.sa_handler != SIG_IGN && (before.sa_flags & SA_RESETHAND) == 0)
    return (before.sa_flags & SA_SIGINFO) != 0 ? before.sa_sigaction(signal, about, context)
                                               : before.sa_handler(signal);
  // A fault comes again by itself, and a signal that was sent does not.
  sigaction(signal, &before, nullptr);
  if (about->si_code <= 0) raise(signal);
}

void install(int signal, struct sigaction& before) {
  sigaction(signal, nullptr, &before);
  struct sigaction ours {};
  ours.sa_sigaction = handle;
  ours.sa_mask = before.sa_mask;
  ours.sa_flags = SA_SIGINFO | (before.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART));
  sigaction(signal, &ours, nullptr);
}

}  // namespace

void watch_host_faults() {
  install(SIGSEGV, before_segv);
  install(SIGBUS, before_bus);
}

}  // namespace cuwhy::device
