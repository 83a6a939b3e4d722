#include <gmock/gmock.h>

#include <random>

#include "virtual_gpu/engine/launch.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::ptx {
namespace {

using testing::HasSubstr;

constexpr std::string_view kModule = R"(// A { in a comment
.version 8.8
.target sm_80, debug
.address_size 64
.extern .func vprintf(.param .b64 a, .param .b64 b);
.global .align 4 .u32 table[2][2] = {{1, 2}, {3, 4}};
.visible .entry k(.param .u64 .ptr .global .align 16 out, .param .align 4 .b8 pair[8]) .maxntid 64, 2
{
  .reg .b32 %r<9>; .reg .b64 %d<4>; .reg .pred %p; .shared .align 16 .b8 tile[512]; /* } */
  .loc 1 10 3
  ld.param.u64 %d1, [out];
  .loc 2 20 5, function_name $L__name, inlined_at 1 10 3
  ld.global.u32 %r1, [table+12];
  { .reg .b32 %r1; AGAIN: mov.u32 %r1, %tid.x; setp.gt.u32 %p, %r1, 99; @%p bra AGAIN; }
  shfl.sync.bfly.b32 %r2|%p, %r1, 1, 31, -1;
  cp.async.ca.shared.global [tile], [%d1], 8, 4;
  ldmatrix.sync.aligned.x2.m8n8.shared.b16 {%r3, %r4}, [tile];
  mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r5, %r6}, {%r3, %r4}, {%r3}, {%r3, %r4};
  bar.red.popc.u32 %r7, 0, %p;
  atom.global.add.u32 %r8, [%d1+4], %r7;
  st.global.u32 [%d1], %r2;
  ret;
}
.file 1 "/src/caf\303\251 {.cu", 0, 0
.section .debug_str { $L__name: .b8 95, 0 }
)";

// The word that the kernel stores, or what went wrong.
std::string outcome_of(std::string text) {
  memory::AddressSpace memory;
  const auto module = engine::Module::load(std::move(text), memory, 0);
  if (!module) return module.error().message;
  const auto kernel = (*module)->kernel("k");
  if (!kernel) return kernel.error().message;
  const auto out = memory.allocate(memory::Kind::Device, 0, 8, nullptr);
  engine::LaunchConfig config{.kernel = *kernel, .block = {32, 1, 1}, .memory = &memory, .step_limit = 10000};
  for (u32 byte = 0; byte < 16; ++byte) config.parameters.push_back(out->address >> (8 * (byte % 8)));
  if (engine::Launch(config).run() != engine::LaunchState::Finished) return "fault";
  return std::to_string(out->data[0]);
}

TEST(Ptx, ReadsSignaturesAndPositions) {
  const auto index = index_module(kModule);
  ASSERT_TRUE(index) << index.error().message;
  EXPECT_EQ(index->target, 80);
  EXPECT_EQ(index->files.at(1), "/src/café {.cu");
  EXPECT_EQ(index->variables.at("table").size, 16);
  ASSERT_EQ(index->functions.size(), 1);
  const auto function = parse_function(index->functions[0].text);
  ASSERT_TRUE(function) << function.error().message;
  EXPECT_EQ(function->parameters.at(0).alignment, 8);
  EXPECT_THAT(function->max_block, testing::ElementsAre(64, 2, 1));
  const Position inner = function->positions.at(function->instructions.at(1).position);
  EXPECT_EQ(inner.line, 20);
  EXPECT_EQ(function->positions.at(inner.inlined_at).line, 10);
}

TEST(Ptx, ReadsTextAsWindowsSavesIt) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : kModule) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(outcome_of(std::string(kModule)), "4");
  EXPECT_EQ(outcome_of(saved), "4");
}

TEST(Ptx, NamesWhatItCannotRead) {
  const std::string head = ".version 8.0 .target sm_80 .entry k() {";
  EXPECT_THAT(outcome_of(head), HasSubstr("ends where `}` should follow"));
  EXPECT_THAT(outcome_of(head + std::string(100000, '{') + std::string(100001, '}')),
              HasSubstr("at most 64 levels of nesting"));
  EXPECT_THAT(outcome_of(head + ".reg .b32 %r<999999999>; }"), HasSubstr("at most 4194304 registers"));
  EXPECT_THAT(outcome_of(head + ".local .b8 big[600000]; }"), HasSubstr("512 KiB of local memory"));
  EXPECT_THAT(outcome_of(".version 8.0 .target sm_80 .address_size 32"), HasSubstr("32-bit addresses"));
  EXPECT_THAT(outcome_of("\x7F"
                         "ELF"),
              HasSubstr("where a directive should be"));
}

TEST(Ptx, DamagedTextIsRefusedOrRunsSafely) {
  constexpr std::string_view kLetters = "{}[](),;.%|@!-+0123456789dprx \"";
  std::mt19937 random(5);
  int refused = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string text(kModule);
    const size_t at = random() % text.size();
    text.replace(at, random() % 2 == 0 ? 1 : random() % 12, random() % 2,
                 kLetters[random() % kLetters.size()]);
    refused += outcome_of(text) != "4" ? 1 : 0;
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace cuwhy::ptx
