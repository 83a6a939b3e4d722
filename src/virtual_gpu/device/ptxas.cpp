#include "virtual_gpu/device/ptxas.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/binary/cubin.h"
#include "core/support/files.h"
#include "core/support/memory_file.h"
#include "virtual_gpu/device/profile.h"
#include "virtual_gpu/ptx/link.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::device {
namespace {

constexpr int kNoSuchCommand = 127;

// Returns the cubin.
Result<std::string> assemble(const std::string& ptx, const std::string& options) {
  const MemoryFile input({&ptx, 1});
  const MemoryFile output;
  const std::string process = std::to_string(getpid());
  const std::string command =
      fmt::format(R"(PATH="$PATH:$CUDA_HOME/bin:/usr/local/cuda/bin" ptxas -w {} -o {} {} 2>&1)", options,
                  output.path(process), input.path(process));
  FILE* messages = popen(command.c_str(), "re");
  if (messages == nullptr) return Error{};
  std::string complaint;
  for (std::array<char, 512> line{}; std::fgets(line.data(), line.size(), messages) != nullptr;) {
    const std::string_view text = line.data();
    if (const size_t at = text.find(" : "); complaint.empty() && at != std::string_view::npos)
      complaint = text.substr(at + 3, text.find('\n') - at - 3);
  }
  const int status = pclose(messages);
  if (std::string cubin = contents_of(output.path()); !cubin.empty()) return cubin;
  return Error{WEXITSTATUS(status) == kNoSuchCommand ? ""
               : complaint.empty()                   ? "it gave no reason"
                                                     : complaint};
}

// Reading the other kernels would take most of ptxas's time. Debug sections refer to labels in them.
std::string without_other_kernels(std::string_view unit, const ptx::Index& index, std::string_view name) {
  if (unit.find(".debug_info") != std::string_view::npos) return std::string(unit);
  std::string text;
  const char* from = unit.data();
  for (const ptx::FunctionText& function : index.functions) {
    if (!function.is_kernel || function.name == name) continue;
    text.append(from, function.text.data() + function.text.find('{')).append("{ret;}");
    from = function.text.data() + function.text.size();
  }
  return text.append(from, unit.data() + unit.size());
}

// PTX that is newer than this GPU, or for this one alone, assembles only for its own target.
std::string architecture_for(std::string_view unit, int target) {
  if (target < profile().arch) return fmt::format("sm_{}", profile().arch);
  const std::string name = fmt::format("sm_{}", target);
  const size_t at = unit.find(name, unit.find(".target"));
  const std::string_view suffix = at == std::string_view::npos ? "" : unit.substr(at + name.size(), 1);
  return suffix == "a" || suffix == "f" ? name + suffix[0] : name;
}

}  // namespace

// As nvlink does, it gives a kernel as many as the largest of the functions that it reaches.
Result<u32> registers_by_ptxas(const engine::Module& module, const engine::Kernel& kernel,
                               bool is_relocatable) {
  const std::vector<std::string_view> units = ptx::units_of(module.text());
  const std::vector<std::string_view> functions = module.functions_of(kernel);
  u32 most = 0;
  for (const std::string_view unit : units) {
    const auto index = ptx::index_module(unit);
    if (!index) return index.error();
    const auto defines = [&](std::string_view name) { return index->function_numbers.contains(name); };
    if (std::ranges::none_of(functions, defines)) continue;
    std::string options = "-arch=" + architecture_for(unit, index->target);
    if (is_relocatable || units.size() > 1) options += " -c";
    // A PTX name cannot hold a quote.
    if (defines(kernel.name)) options += fmt::format(" -e '{}'", kernel.name);
    const auto bytes = assemble(without_other_kernels(unit, *index, kernel.name), options);
    if (!bytes) return bytes.error();
    const auto cubin = binary::read_elf({reinterpret_cast<const u8*>(bytes->data()), bytes->size()});
    if (!cubin) return cubin.error();
    for (const std::string_view name : functions) most = std::max(most, binary::register_count(*cubin, name));
  }
  return most != 0 ? Result<u32>(most) : error("its output has no count");
}

}  // namespace cuwhy::device
