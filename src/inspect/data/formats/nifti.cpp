// Single-file NIfTI, as nifti1.h and nifti2.h lay out their headers.
#include "inspect/data/formats/mask.h"

namespace cuwhy::data {
namespace {

struct Header {
  bool single_file = false;
  int type = 0;
  std::array<i64, 8> dimensions{};  // The first is the number of the others that count.
  double data_offset = 0;
  double slope = 0;
  double intercept = 0;
};

Header first_version(std::string_view bytes, std::endian order) {
  Header header{.single_file = bytes.substr(344, 3) == "n+1",
                .type = number_at<i16>(bytes, 70, order),
                .data_offset = number_at<float>(bytes, 108, order),
                .slope = number_at<float>(bytes, 112, order),
                .intercept = number_at<float>(bytes, 116, order)};
  for (size_t axis = 0; axis < 8; ++axis)
    header.dimensions[axis] = number_at<i16>(bytes, 40 + 2 * axis, order);
  return header;
}

Header second_version(std::string_view bytes, std::endian order) {
  Header header{.single_file = bytes.substr(4, 3) == "n+2",
                .type = number_at<i16>(bytes, 12, order),
                .data_offset = static_cast<double>(number_at<i64>(bytes, 168, order)),
                .slope = number_at<double>(bytes, 176, order),
                .intercept = number_at<double>(bytes, 184, order)};
  for (size_t axis = 0; axis < 8; ++axis)
    header.dimensions[axis] = number_at<i64>(bytes, 16 + 8 * axis, order);
  return header;
}

struct Type {
  int code;
  Element element;
  u8 width;
};

constexpr Type kTypes[] = {
    {2, Element::Unsigned, 1},    {4, Element::Signed, 2},     {8, Element::Signed, 4},
    {16, Element::Float, 4},      {64, Element::Float, 8},     {256, Element::Signed, 1},
    {512, Element::Unsigned, 2},  {768, Element::Unsigned, 4}, {1024, Element::Signed, 8},
    {1280, Element::Unsigned, 8},
};

}  // namespace

Result<Mask> read_nifti(std::string_view bytes) {
  const std::endian order = number_at<u16>(bytes, 0) == 0 ? std::endian::big : std::endian::little;
  const u32 header_size = number_at<u32>(bytes, 0, order);
  if (bytes.size() < std::max<u32>(header_size, 348)) return Error{"it is cut short"};
  const Header header = header_size == 348 ? first_version(bytes, order) : second_version(bytes, order);
  if (!header.single_file)
    return Error{"it is the header of a .hdr and .img pair, which cuwhy does not read"};
  const Type* type = std::ranges::find(kTypes, header.type, &Type::code);
  if (type == std::end(kTypes))
    return error("its NIfTI type {} is not an integer or a float of up to 64 bits", header.type);

  Mask mask{.element = type->element,
            .width = type->width,
            .big_endian = order == std::endian::big,
            .column_major = true};
  const Error damaged{"its NIfTI header is damaged"};
  if (header.dimensions[0] < 1 || header.dimensions[0] > 7) return damaged;
  for (i64 axis = 1; axis <= header.dimensions[0]; ++axis) {
    if (header.dimensions.at(axis) < 0) return damaged;
    mask.shape.push_back(header.dimensions.at(axis));
  }
  if (std::isfinite(header.slope) && header.slope != 0) {
    if (!std::isfinite(header.intercept)) return damaged;
    mask.slope = header.slope;
    mask.intercept = header.intercept;
  }
  const double offset = header.data_offset == 0 ? header_size + 4 : header.data_offset;
  if (std::isnan(offset) || offset < header_size) return damaged;
  if (offset > static_cast<double>(bytes.size())) return Error{"it is cut short"};
  return with_data(std::move(mask), bytes.substr(static_cast<size_t>(offset)));
}

}  // namespace cuwhy::data
