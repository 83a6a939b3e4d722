// PTX ISA, "Comparison and Selection Instructions", for all types.
#include <cmath>

#include "virtual_gpu/engine/execution/float_mode.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/halves.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

// clang-format off
template <class T> u32 equal(T a, T b) { return truth(a == b); }
template <class T> u32 not_equal(T a, T b) { return truth(a != b); }
template <class T> u32 less(T a, T b) { return truth(a < b); }
template <class T> u32 less_equal(T a, T b) { return truth(a <= b); }
template <class T> u32 not_less(T a, T b) { return truth(!(a < b)); }
template <class T> u32 not_less_equal(T a, T b) { return truth(!(a <= b)); }
template <class T> u32 ordered_unequal(T a, T b) { return truth(a < b) | truth(b < a); }
template <class T> u32 unordered_equal(T a, T b) { return ~ordered_unequal(a, b); }
template <class T> u32 unordered(T a, T b) { return truth(std::isnan(a)) | truth(std::isnan(b)); }
template <class T> u32 ordered(T a, T b) { return ~unordered(a, b); }
// clang-format on

// In the order of their names below. `gt` is `lt` with the operands exchanged, and so on.
enum Relation : u8 { kEq, kNe, kLt, kGt, kLe, kGe, kEqu, kNeu, kGeu, kLeu, kGtu, kLtu, kNum, kNan };

Relation take_relation(Modifiers& modifiers) {
  if (const auto without_sign = modifiers.take_one({"lo", "hi", "ls", "hs"}))
    return static_cast<Relation>(kLt + *without_sign);
  const u32 found = modifiers.take_choice(
      {"eq", "ne", "lt", "gt", "le", "ge", "equ", "neu", "geu", "leu", "gtu", "ltu", "num", "nan"});
  return static_cast<Relation>(found);
}

template <class T>
const Lanewise* float_comparison(Relation relation) {
  using enum Primitive;
  constexpr std::array kFunctions = {&lanewise<equal<T>, FloatEqual>,
                                     &lanewise<ordered_unequal<T>, OrderedUnequal>,
                                     &lanewise<less<T>, FloatLess>,
                                     &lanewise<less<T>, FloatLess>,
                                     &lanewise<less_equal<T>, FloatLessEqual>,
                                     &lanewise<less_equal<T>, FloatLessEqual>,
                                     &lanewise<unordered_equal<T>, UnorderedEqual>,
                                     &lanewise<not_equal<T>, FloatNotEqual>,
                                     &lanewise<not_less<T>, NotLess>,
                                     &lanewise<not_less<T>, NotLess>,
                                     &lanewise<not_less_equal<T>, NotLessEqual>,
                                     &lanewise<not_less_equal<T>, NotLessEqual>,
                                     &lanewise<ordered<T>, Ordered>,
                                     &lanewise<unordered<T>, Unordered>};
  return kFunctions.at(relation);
}

Slot compare(Builder& builder, Relation relation, Slots in, Type type, bool flushes) {
  if (relation == kGt || relation == kGe || relation == kLeu || relation == kLtu) std::swap(in[0], in[1]);
  if (is_float(type)) {
    const Lanewise* function =
        type == Type::F64 ? float_comparison<double>(relation) : float_comparison<float>(relation);
    return builder.compute(function, in, {Opcode::Compute, type, flushes ? kFlushSubnormals : u16{0}});
  }
  require(relation <= kGe);
  if (relation == kEq)
    return builder.compute(typed<u16, u32, u64>(type, CUWHY_LANEWISE(equal)), in, {Opcode::Equal, type});
  if (relation == kNe)
    return builder.compute(typed<u16, u32, u64>(type, CUWHY_LANEWISE(not_equal)), in,
                           {Opcode::NotEqual, type});
  if (relation <= kGt) {
    return builder.compute(typed<u16, u32, u64, i16, i32, i64>(type, CUWHY_LANEWISE(less)), in,
                           {Opcode::Less, type});
  }
  return builder.compute(typed<u16, u32, u64, i16, i32, i64>(type, CUWHY_LANEWISE(less_equal)), in,
                         {Opcode::LessEqual, type});
}

// One outcome, or one for each half of a pair.
Slots outcomes_of(Builder& builder, Type type) {
  const Relation relation = take_relation(builder.modifiers);
  const bool flushes = builder.modifiers.take("ftz");
  const Slots in = builder.inputs(2, type);
  if (!is_half(type)) return {compare(builder, relation, in, type, flushes)};
  Slots outcomes;
  for (const Slots& floats : floats_of_halves(builder, in, type, flushes)) {
    outcomes.push_back(compare(builder, relation, floats, Type::F32, false));
  }
  return outcomes;
}

// With `.and`, `.or` or `.xor` and a fourth operand.
void combine(Builder& builder, Slots& outcomes) {
  constexpr std::array kFunctions = {&lanewise<bit_and<u32>>, &lanewise<bit_or<u32>>,
                                     &lanewise<bit_xor<u32>, Primitive::Xor>};
  constexpr std::array kOpcodes = {Opcode::And, Opcode::Or, Opcode::Compute};
  const auto how = builder.modifiers.take_one({"and", "or", "xor"});
  if (!how) return;
  const Slot other = builder.input(3, Type::Pred);
  for (Slot& outcome : outcomes)
    outcome = builder.compute(kFunctions.at(*how), {outcome, other}, {kOpcodes.at(*how), Type::Pred});
}

// The second of `p|q` is the opposite outcome, or the upper half's.
void lower_setp(Builder& builder) {
  Slots outcomes = outcomes_of(builder, builder.modifiers.take_type());
  const auto destinations = builder.items(0);
  if (destinations.size() > outcomes.size()) {
    outcomes.push_back(builder.compute(&lanewise<bit_not<u32>>, {outcomes[0]}, {Opcode::Not, Type::Pred}));
  }
  require(destinations.size() == outcomes.size());
  combine(builder, outcomes);
  for (size_t number = 0; number < outcomes.size(); ++number)
    builder.define(destinations[number], outcomes[number], Type::Pred);
}

// True is all ones in an integer, and 1.0 in a float.
void lower_set(Builder& builder) {
  const Type result_type = builder.modifiers.take_type();
  Slots outcomes = outcomes_of(builder, builder.modifiers.take_type());
  combine(builder, outcomes);
  Slot result = outcomes.size() == 1 ? outcomes[0] : builder.compute(&lanewise<join_halves>, outcomes);
  if (is_float(result_type)) {
    const u32 one = result_type == Type::F32 ? 0x3F800000 : is_bfloat(result_type) ? 0x3F803F80 : 0x3C003C00;
    result = builder.compute(&lanewise<bit_and<u32>>, {result, builder.constant(one)});
  }
  builder.define(result, result_type);
}

void define_selection(Builder& builder, Type type, Slot predicate) {
  Slots in = builder.inputs(2, type);
  in.push_back(predicate);
  builder.define(builder.compute(size_of(type) == 8 ? &lanewise<select<u64>> : &lanewise<select<u32>>, in,
                                 {Opcode::Select, type}),
                 type);
}

void lower_selp(Builder& builder) {
  define_selection(builder, builder.modifiers.take_type(), builder.input(3, Type::Pred));
}

void lower_slct(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  const Type tested = builder.modifiers.take_type();
  define_selection(
      builder, type,
      compare(builder, kGe, {builder.input(3, tested), Slot{}}, tested, builder.modifiers.take("ftz")));
}

constexpr InstructionRow kRows[] = {
    {"setp", lower_setp}, {"set", lower_set}, {"selp", lower_selp}, {"slct", lower_slct}};

}  // namespace

Family comparison_instructions() { return kRows; }

}  // namespace cuwhy::engine
