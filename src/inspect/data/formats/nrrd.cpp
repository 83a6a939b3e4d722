// https://teem.sourceforge.net/nrrd/format.html. The axes are in pynrrd's order, which is the header's.
#include "core/support/strings.h"
#include "inspect/data/formats/text_header.h"

namespace cuwhy::data {
namespace {

constexpr NamedType kTypes[] = {
    {"|signed char|int8|int8_t|", Element::Signed, 1},
    {"|uchar|unsigned char|uint8|uint8_t|", Element::Unsigned, 1},
    {"|short|short int|signed short|signed short int|int16|int16_t|", Element::Signed, 2},
    {"|ushort|unsigned short|unsigned short int|uint16|uint16_t|", Element::Unsigned, 2},
    {"|int|signed int|int32|int32_t|", Element::Signed, 4},
    {"|uint|unsigned int|uint32|uint32_t|", Element::Unsigned, 4},
    {"|longlong|long long|long long int|signed long long|signed long long int|int64|int64_t|",
     Element::Signed, 8},
    {"|ulonglong|unsigned long long|unsigned long long int|uint64|uint64_t|", Element::Unsigned, 8},
    {"|float|", Element::Float, 4},
    {"|double|", Element::Float, 8},
};

}  // namespace

Result<Mask> read_nrrd(std::string_view bytes, const std::string& path, Workspace& workspace) {
  const Result<TextHeader> header = read_text_header(bytes, ':', "");
  if (!header) return header.error();
  Result<Mask> mask = describe_array(kTypes, header->text("type"), header->text("sizes"));
  if (!mask) return mask;
  mask->column_major = true;
  mask->big_endian = lower_case(header->text("endian")) == "big";
  const std::string encoding = lower_case(header->text("encoding"));
  const bool is_packed = encoding == "gzip" || encoding == "gz";
  const bool is_text = encoding == "ascii" || encoding == "text" || encoding == "txt";
  if (!is_packed && !is_text && encoding != "raw")
    return error("it has NRRD's encoding `{}`, which cuwhy does not read", encoding.substr(0, 20));
  if (const std::string lines = header->text("lineskip"); !lines.empty() && lines != "0")
    return Error{"it has NRRD's `line skip`, which cuwhy does not follow"};

  const std::string file = header->text("datafile");
  Result<std::string_view> data = header->rest;
  if (!file.empty()) data = read_data_file(path, file, workspace.packed);
  if (data && is_packed) data = gunzip(*data, workspace.unpacked);
  if (data) data = after_skip(*data, header->text("byteskip"), *mask);
  if (!data) return data.error();
  return is_text ? with_numbers(*mask, *data, workspace.pixels) : with_data(*mask, *data);
}

}  // namespace cuwhy::data
