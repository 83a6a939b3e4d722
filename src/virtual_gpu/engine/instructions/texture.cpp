// PTX ISA, "tex", "tld4", "suld" and "sust", on objects without mipmaps. The arithmetic is that of the CUDA
// Programming Guide, "Texture Fetching".
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/outside.h"
#include "virtual_gpu/engine/instructions/small_floats.h"
#include "virtual_gpu/engine/texture.h"

namespace cuwhy::engine {
namespace {

enum Geometry : u8 { k1d, k2d, k3d, kLayered1d, kLayered2d, kCube, kLayeredCube };
constexpr std::array<u32, 7> kCoordinates = {1, 2, 3, 1, 2, 3, 3};
constexpr bool has_layer(Geometry geometry) { return geometry >= kLayered1d && geometry != kCube; }

enum Boundary : u8 { kTrap, kClamp, kZero };

// In `Op::detail`. The inputs are the handle, the layer, three coordinates, and what to store.
struct Form {
  Geometry geometry{};
  bool has_floats = false;  // As coordinates.
  u8 gathered = 0;          // 1 + the channel, for `tld4`.
  Boundary boundary{};      // Of a surface.
};

using Texel = std::array<u32, 4>;
using Index = std::array<i64, 3>;

Texture texture_of(Block& block, const Op& op, u32 lane) {
  Texture texture{.magic = 0};
  if (const u8* bytes = block.memory.readable(block.registers.value(op.input(0), lane), sizeof texture, lane))
    std::memcpy(&texture, bytes, sizeof texture);
  if (texture.magic != Texture::kMagic || texture.channels - 1U >= 4 || texture.channel_bytes - 1U >= 4 ||
      std::ranges::count(texture.size, 0U) > 0)
    reject_operand(block, op, lane, "a texture or surface object that was destroyed, or never created");
  return texture;
}

class Sampler {
 public:
  Sampler(Block& block, const Op& op, u32 lane, const Texture& texture)
      : block_(block), op_(op), lane_(lane), texture_(texture) {}

  Texel sample() {
    const auto form = std::bit_cast<Form>(op_.detail);
    axes_ = kCoordinates[form.geometry];
    Index low{0, 0, has_layer(form.geometry) ? input(1) : 0};
    if (!form.has_floats) {
      for (u32 axis = 0; axis < axes_; ++axis) low[axis] = static_cast<i32>(input(2 + axis));
      return fetch(low);
    }
    std::array<float, 3> at{};
    for (u32 axis = 0; axis < axes_; ++axis) at[axis] = std::bit_cast<float>(input(2 + axis));
    if (form.geometry >= kCube) low[2] = low[2] * 6 + project_on_face(at);
    const bool blends = texture_.interpolates != 0 || form.gathered != 0;
    std::array<float, 3> weights{};
    for (u32 axis = 0; axis < axes_; ++axis) {
      const double scaled =
          texture_.scales_coordinates != 0 ? at[axis] * static_cast<float>(texture_.size[axis]) : at[axis];
      double place = std::isnan(scaled) ? 0 : std::clamp(scaled, -0x1p40, 0x1p40);
      // The hardware keeps eight bits of the fraction.
      if (blends) place = std::nearbyint((place - 0.5) * 256) / 256;
      low[axis] = static_cast<i64>(std::floor(place));
      weights[axis] = static_cast<float>(place - std::floor(place));
    }
    if (form.gathered == 0) return blends ? blend(low, weights) : fetch(low);
    const auto corner = [&](i64 x, i64 y) {
      return fetch({low[0] + x, low[1] + y, low[2]})[form.gathered - 1];
    };
    return {corner(0, 1), corner(1, 1), corner(1, 0), corner(0, 0)};
  }

 private:
  u32 input(u32 number) const { return block_.registers.value(op_.input(number), lane_); }

  // CUDA Programming Guide, "Cubemap Textures".
  u32 project_on_face(std::array<float, 3>& at) {
    const auto [x, y, z] = at;
    const u32 axis = std::abs(x) > std::abs(y) && std::abs(x) > std::abs(z) ? 0
                     : std::abs(y) > std::abs(z)                            ? 1
                                                                            : 2;
    const float major = std::abs(at[axis]);
    const u32 face = 2 * axis + (at[axis] < 0 ? 1 : 0);
    at = {(std::array{-z, z, x, x, x, -x}[face] / major + 1) / 2,
          (std::array{-y, -y, z, -z, -y, -y}[face] / major + 1) / 2, 0};
    axes_ = 2;
    texture_.scales_coordinates = 1;
    texture_.edges.fill(Texture::Clamp);
    return face;
  }

  Texel blend(const Index& low, const std::array<float, 3>& weights) const {
    std::array<float, 4> sum{};
    for (u32 corner = 0; corner < 1U << axes_; ++corner) {
      Index index = low;
      float weight = 1;
      for (u32 axis = 0; axis < axes_; ++axis) {
        index[axis] += corner >> axis & 1;
        weight *= (corner >> axis & 1) != 0 ? weights[axis] : 1 - weights[axis];
      }
      if (weight == 0) continue;
      const Texel texel = fetch(index);
      for (size_t channel = 0; channel < sum.size(); ++channel)
        sum[channel] += weight * std::bit_cast<float>(texel[channel]);
    }
    return std::bit_cast<Texel>(sum);
  }

  Texel fetch(Index index) const {
    for (u32 axis = 0; axis < index.size(); ++axis) {
      const i64 size = texture_.size[axis];
      const u8 edge = axis < axes_ ? texture_.edges[axis] : u8{Texture::Clamp};
      i64& at = index[axis];
      if (at >= 0 && at < size) continue;
      if (edge == Texture::Border) return texture_.border;
      const i64 turned = (at % (2 * size) + 2 * size) % (2 * size);
      at = edge == Texture::Clamp || texture_.scales_coordinates == 0 ? std::clamp<i64>(at, 0, size - 1)
           : edge == Texture::Wrap                                    ? turned % size
                                   : std::min(turned, 2 * size - 1 - turned);
    }
    const u32 bytes = texture_.channel_bytes;
    const u8* data = locate_bytes(block_, op_, AccessKind::Read,
                                  texture_.row_at(index[1], index[2]) + index[0] * texture_.texel_bytes(),
                                  texture_.texel_bytes(), 1, lane_);
    Texel texel{};
    for (size_t channel = 0; channel < texture_.channels; ++channel) {
      std::memcpy(&texel[channel], data + channel * bytes, bytes);
      texel[channel] = widened(texel[channel], 8 * bytes);
    }
    return texel;
  }

  u32 widened(u32 raw, u32 bits) const {
    if (texture_.kind == Texture::Float) return bits == 16 ? std::bit_cast<u32>(from_half(raw)) : raw;
    const bool has_sign = texture_.kind == Texture::Signed;
    const i64 value = has_sign ? static_cast<i32>(raw << (32 - bits)) >> (32 - bits) : i64{raw};
    if (texture_.scales_values == 0) return value;
    const auto largest = static_cast<float>((u64{1} << (has_sign ? bits - 1 : bits)) - 1);
    return std::bit_cast<u32>(std::max(static_cast<float>(value) / largest, -1.0F));
  }

  Block& block_;
  const Op& op_;
  u32 lane_;
  Texture texture_;
  u32 axes_ = 0;
};

void sample(Block& block, const Op& op) {
  const bool is_shared = block.registers[op.input(0)].shape == kUniform;
  const Texture first = texture_of(block, op, block.active().first_lane());
  block.active().for_each([&](u32 lane) {
    const Texel texel = Sampler(block, op, lane, is_shared ? first : texture_of(block, op, lane)).sample();
    for (u32 channel = 0; channel < texel.size(); ++channel)
      block.registers.write_lane(op.output(channel), lane, texel[channel]);
  });
}

// The first coordinate counts bytes. Null where the access is to be dropped.
u8* locate_in_surface(Block& block, const Op& op, AccessKind kind, u32 lane, u32 size) {
  const auto form = std::bit_cast<Form>(op.detail);
  const Texture surface = texture_of(block, op, lane);
  const auto input = [&](u32 number) -> i64 {
    return static_cast<i32>(block.registers.value(op.input(number), lane));
  };
  Index index{input(2), input(3), has_layer(form.geometry) ? input(1) : input(4)};
  const Index last{i64{surface.size[0]} * surface.texel_bytes() - size, surface.size[1] - 1,
                   surface.size[2] - 1};
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] >= 0 && index[axis] <= last[axis]) continue;
    if (form.boundary == kZero) return nullptr;
    if (form.boundary == kTrap) {
      fail_outside(block, op, kind, lane, size,
                   fmt::format("outside a surface of {} bytes by {} by {}, at ({}, {}, {})", last[0] + size,
                               surface.size[1], surface.size[2], index[0], index[1], index[2]));
    }
    index[axis] = std::max<i64>(std::min(index[axis], last[axis]), 0);
  }
  return locate_bytes(block, op, kind, surface.row_at(index[1], index[2]) + index[0], size, size, lane);
}

template <AccessKind Kind>
void transfer(Block& block, const Op& op) {
  const auto slots = Kind == AccessKind::Read ? op.outputs() : op.inputs().subspan(5);
  const u32 size = size_of(op.type);
  block.active().for_each([&](u32 lane) {
    u8* const bytes = locate_in_surface(block, op, Kind, lane, size * slots.size());
    for (size_t element = 0; element < slots.size(); ++element) {
      u64 value = Kind == AccessKind::Read ? 0 : block.registers.value(slots[element], lane);
      if (bytes != nullptr && Kind == AccessKind::Read) std::memcpy(&value, bytes + element * size, size);
      if (bytes != nullptr && Kind == AccessKind::Write) std::memcpy(bytes + element * size, &value, size);
      if (Kind == AccessKind::Read) block.registers.write_lane(slots[element], lane, value);
    }
  });
  if (Kind == AccessKind::Write) block.note_progress(true);
}

Geometry take_geometry(Modifiers& modifiers) {
  return static_cast<Geometry>(modifiers.take_choice({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"}));
}

Slots handle_and_coordinates(Builder& builder, size_t operand, Geometry geometry) {
  const auto parts = builder.items(operand);
  require(parts.size() == 2);
  // A texture reference is a variable's name.
  const auto handle = builder.find(parts[0].name);
  require(parts[0].name.empty() || (handle && handle->kind == Symbol::Kind::Register));
  Slots in{builder.value(parts[0], Type::U64)};
  if (!has_layer(geometry)) in.emplace_back();
  const auto given = parts[1].items.empty() ? parts.subspan(1) : std::span(parts[1].items);
  const size_t count = kCoordinates[geometry] + (has_layer(geometry) ? 1 : 0);
  require(given.size() >= count);
  for (const ptx::Operand& item : given.first(count)) in.push_back(builder.value(item, Type::B32));
  in.resize(5);
  return in;
}

// With a single level, the level of detail and the gradients change nothing.
template <bool Gathers>
void lower_fetch(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  const auto detail = modifiers.take_one({"base", "level", "grad"});
  require(builder.operand_count() == 2 + detail.value_or(0));
  Form form{.geometry = take_geometry(modifiers)};
  if (Gathers) form.gathered = 1 + modifiers.take_choice({"r", "g", "b", "a"});
  require(modifiers.take("v4") && size_of(modifiers.take_type()) == 4 && builder.items(0).size() == 4);
  form.has_floats = modifiers.take_type() == Type::F32;
  Slots out(4);
  for (Slot& slot : out) slot = builder.temporary(Type::B32);
  builder.emit(sample, out, handle_and_coordinates(builder, 1, form.geometry)).detail =
      std::bit_cast<u32>(form);
  for (size_t channel = 0; channel < out.size(); ++channel)
    builder.define(builder.items(0)[channel], out[channel], Type::B32);
}

template <AccessKind Kind>
void lower_transfer(Builder& builder) {
  constexpr bool kLoads = Kind == AccessKind::Read;
  Modifiers& modifiers = builder.modifiers;
  require(modifiers.take("b"));
  modifiers.ignore({"ca", "cg", "cs", "cv", "wb", "wt"});
  const Form form{.geometry = take_geometry(modifiers),
                  .boundary = static_cast<Boundary>(modifiers.take_choice({"trap", "clamp", "zero"}))};
  const Type type = modifiers.take_type();
  const auto items = builder.items(kLoads ? 0 : 1);
  require(items.size() == modifiers.take_vector_length());
  Slots in = handle_and_coordinates(builder, kLoads ? 1 : 0, form.geometry);
  Slots out;
  for (const ptx::Operand& item : items)
    kLoads ? out.push_back(builder.temporary(type)) : in.push_back(builder.value(item, type));
  Op& op = builder.emit(transfer<Kind>, out, in);
  op.detail = std::bit_cast<u32>(form);
  op.type = type;
  for (size_t element = 0; element < out.size(); ++element)
    builder.define(items[element], out[element], type);
}

constexpr InstructionRow kRows[] = {{"tex", lower_fetch<false>},
                                    {"tld4", lower_fetch<true>},
                                    {"suld", lower_transfer<AccessKind::Read>},
                                    {"sust", lower_transfer<AccessKind::Write>}};

}  // namespace

Family texture_instructions() { return kRows; }

}  // namespace cuwhy::engine
