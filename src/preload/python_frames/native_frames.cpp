#include "preload/python_frames/native_frames.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/support/fork.h"
#include "preload/python_frames/attach.h"
#include "preload/python_frames/context.h"

namespace cuwhy::python {
namespace {

constexpr int kDeepest = 512;

std::vector<void*> return_addresses() {
  std::vector<void*> addresses(kDeepest);
  addresses.resize(static_cast<size_t>(backtrace(addresses.data(), kDeepest)));
  return addresses;
}

std::mutex symbols_mutex;
const HeldAcrossFork<symbols_mutex> kSymbolsHeld;

// Remembered, because dladdr reads all of a library's symbols, and the recorder asks at each new place.
std::string_view symbol_at(void* return_address) {
  static auto& known = *new std::unordered_map<void*, std::string>;
  {
    const std::scoped_lock lock(symbols_mutex);
    if (const auto found = known.find(return_address); found != known.end()) return found->second;
  }
  Dl_info info{};
  const bool named = dladdr(static_cast<char*>(return_address) - 1, &info) != 0 && info.dli_sname != nullptr;
  const std::scoped_lock lock(symbols_mutex);
  return known.emplace(return_address, named ? info.dli_sname : "").first->second;
}

// Every operator is entered through at::_ops::NAME_OVERLOAD::call.
std::string_view operator_in(std::string_view symbol) {
  constexpr std::string_view kPrefix = "_ZN2at4_ops";
  if (!symbol.starts_with(kPrefix)) return {};
  symbol.remove_prefix(kPrefix.size());
  size_t length = 0;
  const char* digits_end = std::from_chars(symbol.begin(), symbol.end(), length).ptr;
  return symbol.substr(static_cast<size_t>(digits_end - symbol.begin()), length);
}

// Set once, and never destroyed.
std::atomic<const std::string*> operator_names = nullptr;

// Only the dispatcher's names tell where the operator ends and its overload begins: "aten::add.Tensor".
std::string without_overload(std::string_view joined) {
  const std::string whole = "aten::" + std::string(joined);
  const std::string* names = operator_names;
  for (size_t split = whole.find('_'); names != nullptr && split != std::string::npos;
       split = whole.find('_', split + 1)) {
    const std::string line = "\n" + whole.substr(0, split) + "." + whole.substr(split + 1) + "\n";
    if (names->find(line) != std::string::npos) return whole.substr(0, split);
  }
  return whole;
}

[[gnu::cold, gnu::noinline]] bool started_by_autograd() {
  constexpr size_t kOutermost = 8;
  const std::vector<void*> addresses = return_addresses();
  const auto count = static_cast<i64>(std::min(addresses.size(), kOutermost));
  return std::any_of(addresses.rbegin(), addresses.rbegin() + count, [](void* address) {
    const std::string_view symbol = symbol_at(address);
    return symbol.starts_with("_ZN5torch8autograd") && symbol.find("thread_init") != std::string_view::npos;
  });
}

}  // namespace

void name_operators(const std::string& names) { operator_names = new std::string("\n" + names + "\n"); }

bool is_autograd_thread() {
  thread_local const bool answer = started_by_autograd();
  return answer;
}

std::optional<size_t> outermost_operator(std::span<void* const> return_addresses) {
  std::optional<size_t> outermost;
  for (size_t at = 0; at < return_addresses.size(); ++at) {
    const std::string_view symbol = symbol_at(return_addresses[at]);
    if (symbol.starts_with("_ZN5torch8autograd6Engine")) break;
    if (!operator_in(symbol).empty()) outermost = at;
  }
  return outermost;
}

Operator current_operator() {
  Operator current;
  const std::vector<void*> addresses = return_addresses();
  if (const auto at = outermost_operator(addresses))
    current.name = without_overload(operator_in(symbol_at(addresses[*at])));
  if (is_in_backward() || is_autograd_thread()) {
    current.phase = "backward";
  } else if (!current.name.empty()) {
    current.phase = "forward";
  }
  return current;
}

}  // namespace cuwhy::python
