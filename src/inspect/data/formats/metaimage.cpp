// ITK's .mha and .mhd. The axes are in the order of SimpleITK's arrays, the reverse of the header's.
#include "core/support/strings.h"
#include "inspect/data/formats/text_header.h"

namespace cuwhy::data {
namespace {

constexpr NamedType kTypes[] = {
    {"|met_char|", Element::Signed, 1},         {"|met_uchar|", Element::Unsigned, 1},
    {"|met_short|", Element::Signed, 2},        {"|met_ushort|", Element::Unsigned, 2},
    {"|met_int|met_long|", Element::Signed, 4}, {"|met_uint|met_ulong|", Element::Unsigned, 4},
    {"|met_long_long|", Element::Signed, 8},    {"|met_ulong_long|", Element::Unsigned, 8},
    {"|met_float|", Element::Float, 4},         {"|met_double|", Element::Float, 8},
};

}  // namespace

Result<Mask> read_metaimage(std::string_view bytes, const std::string& path, Workspace& workspace) {
  const Result<TextHeader> header = read_text_header(bytes, '=', "elementdatafile");
  if (!header) return header.error();
  const auto is_set = [&](std::string_view key) { return header->text(key).find_first_of("Tt1") == 0; };
  std::string lengths = header->text("dimsize");
  if (const std::string channels = header->text("elementnumberofchannels");
      !channels.empty() && channels != "1")
    lengths = channels + ' ' + lengths;
  Result<Mask> mask = describe_array(kTypes, header->text("elementtype"), lengths);
  if (!mask) return mask;
  std::ranges::reverse(mask->shape);
  mask->big_endian = is_set("binarydatabyteordermsb") || is_set("elementbyteordermsb");

  const std::string file = header->text("elementdatafile");
  if (file.empty()) return Error{"its header is cut short"};
  Result<std::string_view> data = header->rest;
  if (lower_case(file) != "local") {
    data = read_data_file(path, file, workspace.packed);
    if (data) data = after_skip(*data, header->text("headersize"), *mask);
  }
  if (data && is_set("compresseddata"))
    data = inflate(*data, Wrapper::Zlib, mask->size() * mask->width, workspace.unpacked);
  if (!data) return data.error();
  const bool is_text = !header->text("binarydata").empty() && !is_set("binarydata");
  return is_text ? with_numbers(*mask, *data, workspace.pixels) : with_data(*mask, *data);
}

}  // namespace cuwhy::data
