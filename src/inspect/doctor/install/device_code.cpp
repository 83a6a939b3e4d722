#include "inspect/doctor/install/device_code.h"

#include <elf.h>

#include <algorithm>
#include <array>

#include "core/knowledge/compatibility.h"
#include "inspect/doctor/install/machine.h"

namespace cuwhy::doctor {
namespace {

using binary::Bytes;
using binary::Image;

constexpr u8 kCubinAbiWithNotes = 8;  // From CUDA 12.8. It also moved the architecture within the flags.
constexpr u64 kLargestSample = u64{64} << 20;

Result<std::vector<Module>> read_cubin(Bytes code) {
  const auto elf = binary::read_elf(code);
  if (!elf) return elf.error();
  const u32 arch = (elf->abi_version >= kCubinAbiWithNotes ? elf->flags >> 8 : elf->flags) & 0xff;
  const Image image{.kind = Image::Kind::MachineCode,
                    .arch = static_cast<int>(arch),
                    .payload = code,
                    .unpacked_size = code.size()};
  return std::vector{Module{.images = {image}}};
}

std::string toolkit_of_cubin(const Image& image) {
  const auto cubin = binary::unpack(image);
  if (!cubin) return "";
  const auto elf = binary::read_elf({reinterpret_cast<const u8*>(cubin->data()), cubin->size()});
  if (elf && elf->abi_version < kCubinAbiWithNotes && elf->version > EV_CURRENT)
    return fmt::format("{}.{}", elf->version / 10, elf->version % 10);
  return release_in_banner(*cubin);
}

}  // namespace

DeviceCode device_code_in(Bytes file, const binary::Elf& elf) {
  if (binary::is_fatbin(file) || elf.machine == EM_CUDA) return {file};
  DeviceCode parts;
  // With separate compilation, the linked module is machine code alone, and the PTX is in the second.
  for (const char* name : {".nv_fatbin", "__nv_relfatbin"}) {
    if (const Bytes code = elf.section(name).value_or(Bytes{}); !code.empty()) parts.push_back(code);
  }
  return parts;
}

Result<std::vector<Module>> read_modules(const DeviceCode& parts,
                                         const std::function<bool(const Module&)>& is_enough) {
  std::vector<Module> modules;
  for (const Bytes code : parts) {
    if (binary::is_elf(code)) return read_cubin(code);
    for (size_t at = 0; at < code.size();) {
      // The linker pads between them.
      if (code[at] == 0) {
        ++at;
        continue;
      }
      auto module = binary::read_fatbin(code.subspan(at));
      if (!module) return error("its GPU code is damaged at byte {}: {}", at, module.error().message);
      at += module->size;
      std::erase_if(module->images, [](const Image& image) { return image.kind == Image::Kind::Other; });
      if (module->images.empty()) continue;
      modules.push_back(std::move(*module));
      if (is_enough && is_enough(modules.back())) return modules;
    }
  }
  return modules;
}

std::string target_of(const Image& image) {
  constexpr std::array kSuffixes = {"", "f", "a"};
  return fmt::format("{}_{}{}", image.kind == Image::Kind::Ptx ? "compute" : "sm", image.arch,
                     kSuffixes.at(static_cast<size_t>(image.reach)));
}

std::string isa_of(const Image& ptx) { return fmt::format("{}.{}", ptx.format_major, ptx.format_minor); }

bool fits(const Image& image, int arch) {
  if (image.reach == Image::Reach::Exact) return image.arch == arch;
  const bool spans_generations = image.kind == Image::Kind::Ptx && image.reach == Image::Reach::Usual;
  return image.arch <= arch && (spans_generations || image.arch / 10 == arch / 10);
}

bool has_ptx(const Module& module) {
  return std::ranges::count(module.images, Image::Kind::Ptx, &Image::kind) > 0;
}

std::string toolkit_of(const std::vector<Module>& modules) {
  if (modules.empty()) return "";
  // The first is the file's own, where later ones may come from static libraries.
  const std::vector<Image>& images = modules.front().images;
  const auto cubin = std::ranges::find(images, Image::Kind::MachineCode, &Image::kind);
  if (cubin != images.end() && cubin->unpacked_size <= kLargestSample) {
    if (std::string release = toolkit_of_cubin(*cubin); !release.empty()) return release;
  }
  const auto ptx = std::ranges::find(images, Image::Kind::Ptx, &Image::kind);
  return ptx != images.end() ? knowledge::cuda_of_ptx(isa_of(*ptx)) : "";
}

}  // namespace cuwhy::doctor
