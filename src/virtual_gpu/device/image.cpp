#include "virtual_gpu/device/image.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/binary/cubin.h"
#include "core/binary/elf.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/profile.h"
#include "virtual_gpu/ptx/link.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::device {
namespace {

struct FatbinWrapper {
  static constexpr u32 kMagic = 0x466243b1;

  u32 magic;
  u32 version;
  const u8* fatbin;
  const u8* const* linked;  // In version 2, which nvcc's device link makes: its inputs, and then null.
};

struct FatbinHeader {
  u32 magic;
  u16 version;
  u16 header_size;
  u64 contents_size;
};

Ptx damaged(const std::string& why) {
  return {.status = Status::InvalidKernelImage,
          .reason = "its fat binary is damaged: " + why,
          .help = "rebuild or reinstall the file that it comes from"};
}

Ptx machine_code_only() {
  return {.status = Status::NoKernelImageForDevice,
          .reason = "it was built as GPU machine code only, with no PTX",
          .help = advice_without_ptx("")};
}

// The bytes of a fat binary, or just the start of another kind of image.
Result<binary::Bytes> bytes_at(const void* image) {
  const auto* start = static_cast<const u8*>(image);
  if (!is_accessible(address_of(start), sizeof(u32))) return Error{"it is not in readable memory"};
  u32 magic = 0;
  std::memcpy(&magic, start, sizeof magic);
  const bool wrapped = magic == FatbinWrapper::kMagic;
  if (wrapped) start = static_cast<const FatbinWrapper*>(image)->fatbin;
  if (!is_accessible(address_of(start), sizeof(FatbinHeader))) return Error{"it is not in readable memory"};
  const binary::Bytes head(start, sizeof(FatbinHeader));
  if (!binary::is_fatbin(head)) {
    if (wrapped && !binary::is_elf(head)) return Error{"it does not start as one"};
    return head;
  }
  FatbinHeader header{};
  std::memcpy(&header, start, sizeof header);
  if (!is_mapped(address_of(start) + header.header_size, header.contents_size))
    return Error{"its size runs past the memory that holds it"};
  return binary::Bytes(start, header.header_size + header.contents_size);
}

std::vector<binary::Bytes> link_inputs(const void* image) {
  const auto* wrapper = static_cast<const FatbinWrapper*>(image);
  std::vector<binary::Bytes> inputs;
  if (!is_accessible(address_of(image), sizeof *wrapper) || wrapper->magic != FatbinWrapper::kMagic ||
      wrapper->version != 2)
    return inputs;
  for (const auto* input = wrapper->linked;
       is_accessible(address_of(input), sizeof *input) && *input != nullptr; ++input) {
    if (const auto bytes = bytes_at(*input); bytes && binary::is_fatbin(*bytes)) inputs.push_back(*bytes);
  }
  return inputs;
}

// nvcc links it into every such program. It is one of NVIDIA's own libraries, so we do not run it.
bool is_device_runtime(std::string_view text) {
  if (text.find("cudaLaunchDevice") == std::string_view::npos) return false;
  const auto index = ptx::index_module(text);
  return !index || index->function_numbers.contains("cudaLaunchDevice") ||
         index->function_numbers.contains("__cudaCDP2LaunchDevice");
}

const binary::Image* best_machine_code(const binary::Fatbin& fatbin) {
  const binary::Image* best = nullptr;
  for (const binary::Image& each : fatbin.images) {
    if (each.kind == binary::Image::Kind::MachineCode && each.serves(profile().arch) &&
        (best == nullptr || each.arch > best->arch))
      best = &each;
  }
  return best;
}

}  // namespace

Ptx ptx_in(binary::Bytes image) {
  if (binary::is_elf(image)) return machine_code_only();
  if (!binary::is_fatbin(image)) {
    const auto* text = reinterpret_cast<const char*>(image.data());
    return {.text = std::string(text, strnlen(text, image.size()))};
  }
  const auto fatbin = binary::read_fatbin(image);
  if (!fatbin) return damaged(fatbin.error().message);
  const binary::Image* best = fatbin->best_ptx(profile().arch);
  if (best == nullptr) return machine_code_only();
  auto text = binary::unpack(*best);
  return text ? Ptx{.text = std::move(*text), .register_limit = best->register_limit}
              : damaged(text.error().message);
}

Ptx linked(std::span<const std::string> modules) {
  auto text = ptx::link(modules);
  if (text) return {.text = std::move(*text)};
  return {.status = Status::InvalidPtx, .reason = "its PTX cannot be read: " + text.error().message};
}

Ptx ptx_at(const void* image) {
  const Result<binary::Bytes> bytes = bytes_at(image);
  if (!bytes) return damaged(bytes.error().message);
  std::vector<std::string> modules;
  for (const binary::Bytes input : link_inputs(image)) {
    Ptx ptx = ptx_in(input);
    if (!failed(ptx.status) && !is_device_runtime(ptx.text)) modules.push_back(std::move(ptx.text));
  }
  if (!modules.empty()) return linked(modules);
  if (binary::is_elf(*bytes) || binary::is_fatbin(*bytes)) return ptx_in(*bytes);
  return {.text = static_cast<const char*>(image)};
}

ImageOutline outline_at(const void* image) {
  const int arch = profile().arch;
  const Result<binary::Bytes> bytes = bytes_at(image);
  if (!bytes) return {.target = arch};
  const auto inputs = link_inputs(image);
  const Result<binary::Fatbin> fatbin = binary::read_fatbin(inputs.empty() ? *bytes : inputs.front());
  if (!fatbin) return {.has_ptx = !binary::is_elf(*bytes), .target = arch};
  int newest = 0;
  std::set<int> unusable;
  for (const binary::Image& each : fatbin->images) {
    if (each.arch <= arch) newest = std::max(newest, each.arch);
    unusable.insert(each.arch);
  }
  if (std::ranges::any_of(fatbin->images, [arch](const binary::Image& each) { return each.serves(arch); }))
    unusable.clear();
  const binary::Image* best = fatbin->best_ptx(arch);
  return {.has_ptx = best != nullptr,
          .target = best != nullptr ? best->arch
                    : newest != 0   ? newest
                                    : arch,
          .is_built_apart = best != nullptr && newest != 0 && newest != best->arch,
          .has_machine_code = best_machine_code(*fatbin) != nullptr,
          .is_relocatable = !inputs.empty(),
          .register_limit = best != nullptr ? best->register_limit : binary::kNoRegisterLimit,
          .unusable = {unusable.begin(), unusable.end()}};
}

u32 registers_of(const void* image, std::string_view kernel) {
  const Result<binary::Bytes> bytes = bytes_at(image);
  if (!bytes) return 0;
  const Result<binary::Fatbin> fatbin = binary::read_fatbin(*bytes);
  if (!fatbin) return 0;
  const binary::Image* best = best_machine_code(*fatbin);
  if (best == nullptr) return 0;
  const auto contents = binary::unpack(*best);
  if (!contents) return 0;
  const auto cubin = binary::read_elf({reinterpret_cast<const u8*>(contents->data()), contents->size()});
  return cubin ? binary::register_count(*cubin, kernel) : 0;
}

std::string advice_without_ptx(std::string_view file) {
  const int major = profile().arch / 10;
  const int minor = profile().arch % 10;
  if (file.find("/libtorch_cuda") != std::string_view::npos) {
    return "use conda-forge's build of PyTorch, which has PTX; or check this part on a GPU, with `cuwhy "
           "record`";
  }
  if (file.find("-packages/") != std::string_view::npos) {
    return fmt::format(
        "while checking, switch off this library's own kernels, as `attn_implementation=\"sdpa\"` does for "
        "FlashAttention; or check it on a GPU, with `cuwhy record`; if you built it, do so again with "
        "TORCH_CUDA_ARCH_LIST='{}.{}+PTX'",
        major, minor);
  }
  return fmt::format(
      "rebuild it with nvcc -arch=compute_{0}{1}, or for a PyTorch extension with "
      "TORCH_CUDA_ARCH_LIST='{0}.{1}+PTX'",
      major, minor);
}

}  // namespace cuwhy::device
