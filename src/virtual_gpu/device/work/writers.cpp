#include "virtual_gpu/device/work/writers.h"

#include <algorithm>
#include <unordered_map>

#include "preload/python_frames/forward_lines.h"
#include "virtual_gpu/device/call_site.h"

namespace cuwhy::device {
namespace {

constexpr size_t kMostInputs = 4;
constexpr size_t kMostKept = 16384;

auto& writers = *new std::unordered_map<u64, std::shared_ptr<Writer>>;
auto& kept = *new std::vector<std::shared_ptr<const Writer>>(kMostKept);
u64 last_number = 0;

void add_input(Writer& writer, u64 allocation) {
  const auto found = writers.find(allocation);
  if (found == writers.end()) return;
  const Writer& earlier = *found->second;
  for (const u64 number : earlier.number != 0 ? std::span(&earlier.number, 1) : std::span(earlier.inputs)) {
    if (writer.inputs.size() < kMostInputs && std::ranges::count(writer.inputs, number) == 0)
      writer.inputs.push_back(number);
  }
}

}  // namespace

SharedStack stack_of_step() {
  const SharedStack forward = python::forward_stack();
  return forward ? forward : current_stack();
}

void note_writer(const Work& work) {
  if (std::ranges::none_of(work.touches, writes, &Touch::use)) return;
  const char* name = work.kernel != nullptr          ? work.kernel
                     : work.host_operator != nullptr ? work.host_operator
                                                     : work.call;
  const auto writer = std::make_shared<Writer>(Writer{name, work.kernel != nullptr, stack_of_step()});
  for (const Touch& touch : work.touches) {
    if (touch.use != Use::Write || work.kernel != nullptr || !touch.bytes.covers({0, touch.extent.size}))
      add_input(*writer, touch.extent.address);
  }
  for (const Touch& touch : work.touches) {
    if (writes(touch.use)) writers[touch.extent.address] = writer;
  }
}

void forget_writer(u64 allocation) { writers.erase(allocation); }

u64 writer_of(u64 allocation, bool keeps) {
  const auto found = writers.find(allocation);
  if (found == writers.end()) return 0;
  Writer& writer = *found->second;
  if (keeps && kept_writer(writer.number) == nullptr) {
    writer.number = ++last_number;
    kept[writer.number % kMostKept] = found->second;
  }
  return writer.number;
}

std::shared_ptr<const Writer> kept_writer(u64 number) {
  const auto& writer = kept[number % kMostKept];
  return writer && writer->number == number ? writer : nullptr;
}

}  // namespace cuwhy::device
