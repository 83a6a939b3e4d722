// Reads a fat binary, and unpacks its images.
#include "core/binary/fatbin.h"

#include "target.h"

namespace cuwhy::fuzz {
namespace {

void read_fatbin(Input input) {
  const Result<binary::Fatbin> fatbin = binary::read_fatbin(input);
  if (!fatbin) return;
  fatbin->best_ptx(80);
  for (const binary::Image& image : fatbin->images) {
    if (const Result<std::string> text = binary::unpack(image)) touch(*text);
  }
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_fatbin)
