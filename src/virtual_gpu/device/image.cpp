#include "virtual_gpu/device/image.h"

#include <cstring>

#include "core/binary/elf.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/profile.h"

namespace cuwhy::device {
namespace {

struct FatbinWrapper {
  static constexpr u32 kMagic = 0x466243b1;

  u32 magic;
  u32 version;
  const u8* fatbin;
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
  const int major = profile().arch / 10;
  const int minor = profile().arch % 10;
  return {.status = Status::NoKernelImageForDevice,
          .reason = "it was built as GPU machine code only, with no PTX",
          .help = fmt::format(
              "rebuild it with nvcc -arch=compute_{0}{1} and without -rdc, or for a PyTorch extension with "
              "TORCH_CUDA_ARCH_LIST='{0}.{1}+PTX'",
              major, minor)};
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
  return text ? Ptx{.text = std::move(*text)} : damaged(text.error().message);
}

Ptx ptx_at(const void* image) {
  const auto* start = static_cast<const u8*>(image);
  if (!is_accessible(address_of(start), sizeof(u32))) return damaged("it is not in readable memory");
  u32 magic = 0;
  std::memcpy(&magic, start, sizeof magic);
  const bool wrapped = magic == FatbinWrapper::kMagic;
  if (wrapped) start = static_cast<const FatbinWrapper*>(image)->fatbin;
  if (!is_accessible(address_of(start), sizeof(FatbinHeader))) return damaged("it is not in readable memory");
  const binary::Bytes head(start, sizeof(FatbinHeader));
  if (binary::is_elf(head)) return machine_code_only();
  if (!binary::is_fatbin(head)) {
    return wrapped ? damaged("it does not start as one") : Ptx{.text = static_cast<const char*>(image)};
  }
  FatbinHeader header{};
  std::memcpy(&header, start, sizeof header);
  if (!is_mapped(address_of(start) + header.header_size, header.contents_size)) {
    return damaged("its size runs past the memory that holds it");
  }
  return ptx_in({start, header.header_size + header.contents_size});
}

}  // namespace cuwhy::device
