#include "inspect/doctor/install/library.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/knowledge/compatibility.h"
#include "core/support/files.h"
#include "inspect/doctor/install/device_code.h"
#include "inspect/doctor/install/paths.h"

namespace cuwhy::doctor {
namespace {

constexpr auto kNvidiaPrefixes = std::to_array<std::string_view>(
    {"libcudart", "libcublas", "libcudnn",   "libcufft",    "libcurand",     "libcusolver", "libcusparse",
     "libcudss",  "libcufile", "libcupti",   "libcutensor", "libnccl",       "libnvrtc",    "libnvJitLink",
     "libnvjpeg", "libnpp",    "libnvshmem", "libnvblas",   "libnvToolsExt", "libnvinfer"});

std::string foreign_reason(binary::Bytes bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("PK")) return "it is a wheel or another zip file; unpack it and name the folder";
  if (text.starts_with("MZ")) return "it is a Windows binary, and only Linux's are read";
  if (text.starts_with("!<arch>")) return "it is a static library; name what it is linked into";
  return "it is not an ELF file or a fat binary";
}

// Ends the wait for pages that are read one after the other, since the mapping's own read-ahead is off.
void prefetch(std::optional<binary::Bytes> bytes) {
  if (!bytes || bytes->empty()) return;
  const auto start = reinterpret_cast<uintptr_t>(bytes->data());
  const uintptr_t into_page = start % getpagesize();
  madvise(reinterpret_cast<void*>(start - into_page), bytes->size() + into_page, MADV_WILLNEED);
}

}  // namespace

Result<std::unique_ptr<Library>> Library::read(binary::Bytes bytes, std::string path) {
  auto library = std::make_unique<Library>();
  library->path = std::move(path);
  library->bytes = bytes;
  if (!binary::is_fatbin(bytes)) {
    if (!binary::is_elf(bytes)) return Error{foreign_reason(bytes)};
    auto elf = binary::read_elf(bytes);
    if (!elf) return elf.error();
    library->elf = std::move(*elf);
    library->dynamic = binary::read_dynamic(library->elf);
  }
  library->device_code = device_code_in(bytes, library->elf);
  return library;
}

bool Library::is_native() const { return elf.machine == EM_X86_64 && elf.type != ET_REL; }

const std::vector<binary::LinkSymbol>& Library::symbols() const {
  if (!symbols_) {
    prefetch(elf.section(".dynsym"));
    prefetch(elf.section(".dynstr"));
    symbols_ = binary::read_symbols(elf, ".dynsym");
  }
  return *symbols_;
}

bool Library::exports(std::string_view symbol) const {
  if (!exports_) {
    exports_.emplace(symbols().size());
    for (const binary::LinkSymbol& own : symbols()) {
      if (own.defined && own.binding != binary::LinkSymbol::Binding::Local) exports_->insert(own.name);
    }
  }
  return exports_->contains(symbol);
}

bool Library::needs_torch() const { return std::ranges::any_of(dynamic.needed, is_torch_library); }

bool Library::concerns_cuda() const {
  return !device_code.empty() || needs_torch() || std::ranges::any_of(dynamic.needed, is_nvidia_library);
}

const Libraries::Opened& Libraries::open(const std::string& path) {
  const Opened*& known = by_path_[path];
  if (known != nullptr) return *known;
  const std::string resolved = real_path(path);
  const auto [entry, is_new] = by_real_path_.try_emplace(resolved.empty() ? path : resolved);
  if (is_new) entry->second = map(entry->first);
  known = &entry->second.opened;
  return *known;
}

Libraries::Entry Libraries::map(const std::string& path) {
  // Without waiting, should it be a pipe.
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {.opened = {.problem = std::strerror(errno)}};
  struct stat status {};
  const bool is_plain = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  const size_t size = is_plain ? status.st_size : 0;
  void* start = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : nullptr;
  const int failure = errno;
  close(file);
  if (size == 0)
    return {.opened = {.problem = is_plain ? "it is empty" : "it is not a plain file", .is_foreign = true}};
  if (start == MAP_FAILED) return {.opened = {.problem = std::strerror(failure)}};
  // The headers of GPU code lie far apart, in gigabytes that need not be read.
  madvise(start, size, MADV_RANDOM);
  Entry entry{.mapping = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
  const binary::Bytes bytes(static_cast<const u8*>(start), size);
  if (auto library = Library::read(bytes, path)) {
    entry.library = std::move(*library);
    entry.opened.library = entry.library.get();
  } else {
    const bool is_damaged = binary::is_elf(bytes) && (size <= EI_CLASS || bytes[EI_CLASS] != ELFCLASS32);
    entry.opened = {.problem = library.error().message, .is_damaged = is_damaged, .is_foreign = !is_damaged};
  }
  return entry;
}

std::string family_of(std::string_view file_name) {
  constexpr size_t kHashSize = 8;
  std::string stem(file_name.substr(0, file_name.find(".so")));
  for (size_t mark = 0; (mark = stem.find_last_of("-.")) != std::string::npos; stem.resize(mark)) {
    const bool is_hash = stem.size() - mark == kHashSize + 1 &&
                         stem.find_first_not_of("0123456789abcdef", mark + 1) == std::string::npos;
    if (!is_hash) break;
  }
  return stem;
}

int abi_number_of(std::string_view file_name) { return knowledge::major_of(version_in_name(file_name)); }

bool is_torch_library(std::string_view file_name) {
  return file_name.starts_with("libtorch.") || file_name.starts_with("libtorch_") ||
         file_name.starts_with("libc10");
}

bool is_nvidia_library(std::string_view file_name) {
  return std::ranges::any_of(kNvidiaPrefixes,
                             [&](std::string_view prefix) { return file_name.starts_with(prefix); });
}

bool is_driver_library(std::string_view file_name) {
  return file_name.starts_with("libcuda.so") || file_name.starts_with("libnvidia-") ||
         file_name.starts_with("libnvcuvid.") || file_name.starts_with("libnvoptix.");
}

}  // namespace cuwhy::doctor
