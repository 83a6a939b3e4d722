#include "rig.h"

#include <gtest/gtest.h>

#include "launch_log.h"
#include "virtual_gpu/checks/kernel_faults.h"
#include "virtual_gpu/engine/compiler/machine_code.h"

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateBenignRaceSized(const char* file, int line, void* start, size_t size,
                                        const char* why);
#endif

namespace cuwhy::test {

void allow_races([[maybe_unused]] const memory::Extent& extent) {
#ifdef __SANITIZE_THREAD__
  AnnotateBenignRaceSized(__FILE__, __LINE__, extent.data, extent.size, "a kernel's memory");
#endif
}

Rig::Rig(std::string body, std::string declarations, int target) {
  text = ".version 8.8\n.target sm_" + std::to_string(target) + "\n.address_size 64\n" +
         std::move(declarations) + R"(
    .visible .entry test(.param .u64 a0, .param .u64 a1, .param .u64 a2, .param .u64 a3) {
    .reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<64>, %t; .reg .b64 %d<64>, %a<4>, %t4, %t8;
    ld.param.u64 %a0, [a0]; ld.param.u64 %a1, [a1]; ld.param.u64 %a2, [a2]; ld.param.u64 %a3, [a3];
    mov.u32 %t, %tid.x; mul.wide.u32 %t4, %t, 4; mul.wide.u32 %t8, %t, 8;
  )" + std::move(body) +
         "\nret;\n}\n";
  auto loaded = engine::Module::load(text, memory, 0);
  if (!loaded) throw std::runtime_error(loaded.error().message);
  module = std::move(*loaded);
  const auto kernel = module->kernel("test");
  if (!kernel) throw std::runtime_error(kernel.error().message);
  config.kernel = *kernel;
  config.memory = &memory;
  config.print = [this](std::string_view line) { printed += line; };
}

engine::LaunchState Rig::run(u32 blocks, u32 threads, std::vector<u64> arguments) {
  config.grid[0] = blocks;
  config.block[0] = threads;
  arguments.resize(4);
  config.parameters.resize(arguments.size() * sizeof(u64));
  std::memcpy(config.parameters.data(), arguments.data(), config.parameters.size());
  launch = std::make_unique<engine::Launch>(config);
  const u64 refusals = engine::assembler_refusals();
  const std::string entry = launch_log_entry(*this, arguments);
  const engine::LaunchState state = launch->run();
  if (state == engine::LaunchState::Finished && launch->dead_reads().empty()) append_to_launch_log(entry);
  EXPECT_EQ(engine::assembler_refusals(), refusals);
  return state;
}

std::vector<u32> Rig::words(u32 threads) {
  const u64 out = upload(std::vector<u32>(threads));
  if (run(1, threads, {out}) != engine::LaunchState::Finished)
    ADD_FAILURE() << "fault: " << launch->fault()->text;
  return download<u32>(out);
}

Finding Rig::finding() const {
  if (!launch->fault()) throw std::runtime_error("the launch had no fault");
  return std::get<Finding>(checks::describe_fault(*launch));
}

Unchecked Rig::unchecked() const {
  if (!launch->fault()) throw std::runtime_error("the launch had no fault");
  return std::get<Unchecked>(checks::describe_fault(*launch));
}

namespace {

// With a stride of 0 every thread reads the same operands, and the values stay uniform.
std::vector<u64> evaluate_with_stride(const Snippet& snippet, const std::vector<Operands>& operands,
                                      engine::VectorUnit unit, u64 stride) {
  std::string body =
      "mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 64, %t; cvt.u64.u32 %d1, %r1; mad.lo.u64 %d2, %d1, %a2, "
      "%a1;";
  std::string finish;
  for (size_t index = 0; index < snippet.widths.size(); ++index) {
    const char name = "DABC"[index];
    const char width = snippet.widths[index];
    const int size = width == 'h' ? 16 : width == 'd' ? 64 : 32;
    body += width == 'p' ? fmt::format(".reg .pred %{};", name) : fmt::format(".reg .b{} %{};", size, name);
    if (index == 0) {
      finish = width == 'p' ? "selp.u64 %d3, 1, 0, %D;" : fmt::format("cvt.u64.u{} %d3, %D;", size);
    } else if (width == 'p') {
      body += fmt::format("ld.u32 %r2, [%d2+{}]; setp.ne.u32 %{}, %r2, 0;", 8 * (index - 1), name);
    } else {
      body += fmt::format("ld.b{} %{}, [%d2+{}];", size, name, 8 * (index - 1));
    }
  }
  Rig rig(body + snippet.code + ";" + finish + "mad.lo.u64 %d1, %d1, 8, %a0; st.u64 [%d1], %d3;");
  rig.snippet = snippet;
  rig.config.vectors = unit;
  std::vector<Operands> padded = operands;
  padded.resize(round_up(padded.size(), 64));
  const auto results_with = [&](engine::Compilation compilation) {
    rig.config.compilation = compilation;
    const u64 out = rig.upload(std::vector<u64>(padded.size()));
    if (rig.run(padded.size() / 64, 64, {out, rig.upload(padded), stride}) != engine::LaunchState::Finished) {
      ADD_FAILURE() << snippet.code << ": " << rig.launch->fault()->text;
    }
    std::vector<u64> results = rig.download<u64>(out);
    results.resize(operands.size());
    return results;
  };
  std::vector<u64> results = results_with(engine::Compilation::Never);
  EXPECT_TRUE(results_with(engine::Compilation::Always) == results) << snippet.code << ", compiled";
  return results;
}

}  // namespace

std::vector<u64> evaluate(const Snippet& snippet, const std::vector<Operands>& operands,
                          engine::VectorUnit unit) {
  return evaluate_with_stride(snippet, operands, unit, sizeof(Operands));
}

u64 evaluate(const Snippet& snippet, u64 a, u64 b, u64 c) {
  const std::vector<Operands> operands{{a, b, c}};
  const u64 result = evaluate_with_stride(snippet, operands, engine::best_vector_unit(), 0)[0];
  for (const auto unit : vector_units()) {
    EXPECT_EQ(evaluate(snippet, operands, unit)[0], result)
        << snippet.code << " on unit " << static_cast<int>(unit);
  }
  return result;
}

std::vector<engine::VectorUnit> vector_units() {
  std::vector<engine::VectorUnit> units;
  for (int unit = 0; unit <= static_cast<int>(engine::best_vector_unit()); ++unit)
    units.push_back(static_cast<engine::VectorUnit>(unit));
  return units;
}

void expect_edges(std::initializer_list<Edge> edges) {
  for (const auto& [widths, code, in, expected] : edges) {
    const u64 result = evaluate({widths, code}, in[0], in[1], in[2]);
    EXPECT_TRUE(result == expected) << fmt::format("{} of {:#x}, {:#x}, {:#x} is {:#x}, not {:#x}", code,
                                                   in[0], in[1], in[2], result, expected);
  }
}

}  // namespace cuwhy::test
