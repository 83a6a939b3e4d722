// A ZIP archive of .npy files. Minizip reads the directory, and libdeflate, which is faster, the data.
#include <libdeflate.h>
#include <minizip/unzip.h>

#include "inspect/data/formats/archive.h"

namespace cuwhy::data {
namespace {

struct Member {
  unz_file_info64 info{};
  u64 offset = 0;  // Of its data.
};

struct Npz : Archive {
  Npz(std::string_view file, Buffer& unpacked) : bytes(file), buffer(unpacked) {}

  Result<Mask> read(size_t index) override {
    const auto& [info, offset] = members.at(index);
    if (info.uncompressed_size > kLargestData) return too_large();
    Result<std::string_view> array = bytes.substr(std::min<u64>(offset, bytes.size()), info.compressed_size);
    if (info.compression_method != 0) array = inflate(*array, Wrapper::None, info.uncompressed_size, buffer);
    if (!array) return array.error();
    if (libdeflate_crc32(0, array->data(), array->size()) != info.crc) return Error{"its data is damaged"};
    return read_npy(*array);
  }

  std::string_view bytes;
  Buffer& buffer;
  std::vector<Member> members;
};

unzFile open_in_memory(std::string_view bytes) {
  zlib_filefunc64_def functions{};
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = [](void*, const void* source, int) -> void* {
    const auto& file = *static_cast<const std::string_view*>(source);
    return fmemopen(const_cast<char*>(file.data()), file.size(), "r");
  };
  return unzOpen2_64(&bytes, &functions);
}

}  // namespace

Opened open_npz(std::string_view bytes, Workspace& workspace) {
  const Error no_archive{"it is no NumPy archive, or is cut short"};
  const std::unique_ptr<void, decltype(&unzClose)> zip(open_in_memory(bytes), &unzClose);
  if (!zip) return no_archive;
  auto npz = std::make_unique<Npz>(bytes, workspace.unpacked);
  for (int status = unzGoToFirstFile(zip.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(zip.get())) {
    if (npz->names.size() == kMostArrays) return too_many_arrays();
    Member member;
    std::array<char, 1024> name{};
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(zip.get(), &member.info, name.data(), name.size() - 1, nullptr, 0, nullptr,
                                0) != UNZ_OK ||
        unzOpenCurrentFile2(zip.get(), nullptr, nullptr, 1) != UNZ_OK) {
      return Error{"its ZIP directory is damaged"};
    }
    member.offset = unzGetCurrentFileZStreamPos64(zip.get());
    const std::string_view key = name.data();
    if (!key.ends_with(".npy")) return no_archive;
    npz->names.emplace_back(key.substr(0, key.size() - 4));
    npz->members.push_back(member);
  }
  if (npz->names.empty()) return no_archive;
  return std::unique_ptr<Archive>(std::move(npz));
}

}  // namespace cuwhy::data
