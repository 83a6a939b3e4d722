#include "random_kernel.h"

#include <fmt/core.h>

#include <array>

namespace cuwhy::test {
namespace {

// %r0 to %r7 start as indices and %r8 to %r15 as data. Loops count in %r20 and up, and %d10 is the block's
// part.
constexpr u32 kRegisters = 16;
constexpr u32 kDeepest = 3;

class Writer {
 public:
  explicit Writer(std::mt19937& random) : random_(random) {}

  std::string kernel() {
    add(R"(.local .align 16 .b8 own[64];
      mov.u32 %r30, %ctaid.x; mad.wide.u32 %d10, %r30, {}, %a0; mov.u32 %r31, tile;
      mov.u32 %r0, %t; shr.u32 %r1, %t, 5; and.b32 %r2, %t, 31; mov.u32 %r3, %r30; mad.lo.s32 %r4, %r30, 40, %t;
      sub.s32 %r5, 7, %t; cvt.u32.u64 %r6, %a1; mov.u32 %r7, 3; mov.u32 %r33, 0;
      mad.wide.u32 %d0, %t, 16, %d10; ld.v4.b32 {{%r8, %r9, %r10, %r11}}, [%d0];
      ld.v4.b32 {{%r12, %r13, %r14, %r15}}, [%d0+4096];
      cvt.s64.s32 %d1, %r4; cvt.u64.u32 %d2, %r8;
      setp.lt.u32 %p0, %t, 64; setp.gt.f32 %p1, %r8, 0f00000000; setp.lt.u32 %p2, %r30, 2;)",
        kBytesOfBlock);
    statements(20, 0);
    // Some are left out, so that they die early.
    add("mad.wide.u32 %d0, %t, 4, %d10;");
    for (u32 number = 0; number < kRegisters; ++number) {
      if (!one_in(4)) add("st.b32 [%d0+{}], %r{};", 16384 + 640 * number, number);
    }
    add("mad.wide.u32 %d0, %t, 16, %d10; st.v2.b64 [%d0+28672], {{%d1, %d2}};");
    return code_;
  }

 private:
  template <class... Args>
  void add(const char* format, const Args&... args) {
    code_ += fmt::format(fmt::runtime(format), args...) + "\n";
  }

  u32 below(u32 bound) { return random_() % bound; }
  bool one_in(u32 chances) { return below(chances) == 0; }
  template <class T>
  T any(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  std::string index() { return fmt::format("%r{}", below(kRegisters / 2)); }
  std::string data() { return fmt::format("%r{}", kRegisters / 2 + below(kRegisters / 2)); }
  std::string word() { return one_in(2) ? index() : data(); }
  std::string wide() { return any({"%d1", "%d2"}); }
  std::string predicate() { return fmt::format("%p{}", below(3)); }
  std::string guard() { return one_in(6) ? any({"@", "@!"}) + predicate() + " " : ""; }
  std::string label() { return fmt::format("L{}", labels_++); }
  std::string integer() {
    return std::to_string(any({0, 1, 2, 3, 5, 31, 32, 33, 64, 100, -1, -32, 0x7FFFFFF0}));
  }
  std::string real() {
    return one_in(4) ? any({"0f3F800000", "0fBF000000", "0f80000000", "0f7F800000", "0f00000005"}) : data();
  }

  void divide_by_multiplying(const std::string& to, const std::string& dividend) {
    add("{}mul.hi.u32 %r33, {}, {};", guard(), dividend, any({"1", "%r6", "0x24924925", "0xF0000000"}));
    if (one_in(2)) add("{}add.s32 %r33, %r33, {};", guard(), one_in(4) ? index() : dividend);
    add("shr.u32 {}, %r33, {};", to, any({"%r6", "7", "8", "20", "40"}));
  }

  void integer_step() {
    const bool of_indices = !one_in(3);
    const auto reg = [&] { return of_indices ? index() : word(); };
    const std::string to = of_indices ? index() : data();
    const std::string other = one_in(2) ? reg() : integer();
    switch (below(8)) {
      case 0:
        return add("{}setp.{}32 {}, {}, {};", guard(), any({"lt.s", "le.u", "gt.u", "ge.s", "eq.s", "ne.u"}),
                   predicate(), reg(), other);
      case 1:
        return add("{}selp.b32 {}, {}, {}, {};", guard(), to, reg(), other, predicate());
      case 2:
        return add("{}{} {}, {}, {}, {};", guard(), any({"mad.lo.s32", "bfe.u32"}), to, reg(), other, reg());
      case 3:
        return add("{}{} {}, {};", guard(), any({"mov.b32", "not.b32", "neg.s32", "cvt.s32.s16"}), to, reg());
      case 4:
        return divide_by_multiplying(to, reg());
      default:
        return add("{}{}32 {}, {}, {};", guard(),
                   any({"add.s", "sub.s", "mul.lo.s", "mul.hi.u", "and.b", "or.b", "xor.b", "div.u", "rem.s",
                        "min.s", "min.u", "max.s", "max.u", "shl.b", "shr.u", "shr.s"}),
                   to, reg(), other);
    }
  }

  void wide_step() {
    switch (below(5)) {
      case 0:
        return add("{}mul.wide.{}32 {}, {}, {};", guard(), any({'s', 'u'}), wide(), word(), integer());
      case 1:
        return add("{}cvt.u32.u64 {}, {};", guard(), word(), wide());
      case 2:
        return add("{}setp.{}64 {}, {}, {};", guard(), any({"lt.s", "le.u"}), predicate(), wide(), integer());
      default:
        return add("{}{}64 {}, {}, {};", guard(), any({"add.s", "sub.s", "mul.lo.s", "div.s", "max.s"}),
                   wide(), wide(), one_in(2) ? wide() : integer());
    }
  }

  void float_step() {
    switch (below(8)) {
      case 0:
        return add("{}setp.{}.f32 {}, {}, {};", guard(), any({"lt", "ge", "neu", "gtu", "nan"}), predicate(),
                   data(), real());
      case 1:
        return add("{}fma.{}.f32 {}, {}, {}, {};", guard(), any({"rn", "rn", "rm"}), data(), data(), real(),
                   real());
      case 2:
        return add(
            "{}{}.f32 {}, {};", guard(),
            any({"abs", "neg", "sqrt.rn", "ex2.approx.ftz", "lg2.approx", "cvt.sat.f32", "cvt.rzi.s32"}),
            data(), data());
      case 3:
        return add("{}{}.pred {}, {}, {};", guard(), any({"and", "or", "xor"}), predicate(), predicate(),
                   predicate());
      case 4:
        return add("{0}cvt.rn.{1}.f32 %h0, {2}; {0}cvt.f32.{1} {3}, %h0;", guard(), any({"f16", "bf16"}),
                   data(), data());
      default:
        return add("{}{}.f32 {}, {}, {};", guard(),
                   any({"add", "sub", "mul", "mul.ftz", "add.rz", "div.rn", "min", "max", "copysign"}),
                   data(), data(), real());
    }
  }

  // Leaves an address, and returns its space and register.
  std::pair<const char*, const char*> address(u32 size) {
    const u32 stride = size * any({0, 1, 1, 1, 1, 2});
    if (one_in(8)) {
      add("mov.u64 %d0, own;");
      return {"local", "%d0"};
    }
    if (one_in(8)) {
      add("and.b32 %r32, {}, 127;", word());
    } else {
      add(any({"mov.u32 %r32, %t;", "mov.u32 %r32, %t;", "and.b32 %r32, %t, 31;", "shr.u32 %r32, %t, 5;"}));
    }
    if (one_in(2)) {
      add("mad.lo.u32 %r32, %r32, {}, %r31;", stride);
      return {"shared", "%r32"};
    }
    add("mad.wide.u32 %d0, %r32, {}, %d10;{}", stride, one_in(8) ? " add.u64 %d0, %d0, %a2;" : "");
    return {"global", "%d0"};
  }

  void access() {
    const u32 count = any({1, 1, 2, 4});
    const u32 bits = any({8, 16, 32, 32, 32, count == 4 ? 32 : 64});
    const u32 size = count * bits / 8;
    const auto [space, base] = address(size);
    std::string values;
    for (u32 element = 0, first = below(4); element < count; ++element) {
      values += element == 0 ? "{" : ", ";
      values += bits == 64 ? fmt::format("%d{}", 1 + element) : fmt::format("%r{}", 8 + first + element);
    }
    const std::string form =
        fmt::format("{}{}.{}{}", space, count == 1 ? "" : fmt::format(".v{}", count), any({'s', 'u'}), bits);
    const std::string where = fmt::format("[{}+{}]", base, size * below(4));
    if (one_in(2)) return add("{}ld.{} {}}}, {};", guard(), form, values, where);
    add("{}st.{} {}, {}}};", guard(), form, where, values);
  }

  void shuffle() {
    add("shfl.sync.{}.b32 {}, {}, {}, {}, -1;", any({"up", "down", "bfly", "idx"}), data(), word(),
        one_in(3) ? word() : std::to_string(any({1, 4, 8, 16, 19})), any({0, 31, 31, 0x101F}));
  }

  void conditional(u32 depth) {
    const std::string otherwise = label();
    const std::string end = label();
    add("@{} bra {};", predicate(), otherwise);
    statements(1 + below(3), depth + 1);
    add("bra {}; {}:", end, otherwise);
    statements(below(3), depth + 1);
    add("{}:", end);
  }

  // The number of turns is a constant, a parameter, the block's or the thread's.
  void loop(u32 depth) {
    const std::string top = label();
    add("and.b32 %r{}, {}, 3; {}:", 20 + depth, any({"2", "%r6", "%r30", "%t"}), top);
    statements(1 + below(4), depth + 1);
    add("sub.s32 %r{0}, %r{0}, 1; setp.gt.s32 %p5, %r{0}, 0; @%p5 bra {1};", 20 + depth, top);
  }

  void statements(u32 count, u32 depth) {
    for (; count > 0; --count) {
      const u32 kind = below(depth < kDeepest ? 40 : 34);
      if (kind < 10) integer_step();
      if (kind >= 10 && kind < 13) wide_step();
      if (kind >= 13 && kind < 23) float_step();
      if (kind >= 23 && kind < 29) access();
      if (kind >= 29 && kind < 31 && (depth == 0 || one_in(4))) shuffle();
      if (kind == 31 && (depth == 0 || one_in(4))) add("bar.sync 0;");
      if (kind == 32 && one_in(3)) add("@{} ret;", predicate());
      if (kind == 33 && one_in(2)) add("atom.shared.add.u32 {}, [%r31], 1;", data());
      if (kind >= 34 && kind < 38) conditional(depth);
      if (kind >= 38) loop(depth);
    }
  }

  std::mt19937& random_;
  std::string code_;
  u32 labels_ = 0;
};

}  // namespace

std::string random_kernel(std::mt19937& random) { return Writer(random).kernel(); }

}  // namespace cuwhy::test
