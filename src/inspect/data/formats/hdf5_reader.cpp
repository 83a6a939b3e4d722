#include "inspect/data/formats/hdf5_reader.h"

#include <hdf5.h>
#include <sys/socket.h>

#include "inspect/data/formats/archive.h"

namespace cuwhy::data {
namespace {

void send_reply(int socket, Hdf5Reply reply, const Result<std::string_view>& body) {
  const std::string_view bytes = body ? *body : body.error().message;
  reply.failed = !body;
  reply.size = bytes.size();
  for (std::string_view rest : {text_of(reinterpret_cast<const u8*>(&reply), sizeof(reply)), bytes}) {
    while (!rest.empty()) {
      const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0) return;
      rest.remove_prefix(sent);
    }
  }
}

struct Entry {
  std::string name;
  bool is_elsewhere = false;
};

herr_t add_entry(hid_t file, const char* name, const H5L_info_t* link, void* list) {
  auto& entries = *static_cast<std::vector<Entry>*>(list);
  if (link->type == H5L_TYPE_SOFT) return 0;
  if (link->type == H5L_TYPE_HARD) {
    const hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    if (object < 0) return -1;
    const bool is_array = H5Iget_type(object) == H5I_DATASET;
    H5Oclose(object);
    if (!is_array) return 0;
  }
  entries.push_back({name, link->type != H5L_TYPE_HARD});
  return entries.size() > kMostArrays ? 1 : 0;
}

Error elsewhere() { return {"its data lies in another file; name that one"}; }

Result<> check_storage(hid_t dataset) {
  const hid_t storage = H5Dget_create_plist(dataset);
  if (H5Pget_layout(storage) == H5D_VIRTUAL || H5Pget_external_count(storage) > 0) return elsewhere();
  for (int index = 0; index < H5Pget_nfilters(storage); ++index) {
    std::array<char, 16> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(storage, index, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0)
      return error("it is packed with HDF5's filter {} (`{}`), which cuwhy does not have", filter,
                   name.data());
  }
  H5Pclose(storage);
  return {};
}

Result<std::string_view> read_dataset(hid_t dataset, Hdf5Reply& reply, Buffer& buffer) {
  const Error damaged{"its HDF5 data is damaged"};
  if (dataset < 0) return damaged;
  if (const Result<> stored = check_storage(dataset); !stored) return stored.error();
  const hid_t type = H5Tget_native_type(H5Dget_type(dataset), H5T_DIR_ASCEND);
  const H5T_class_t kind = H5Tget_class(type);
  const size_t width = H5Tget_size(type);
  // h5py stores bools as an enum.
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) || width > 8 ||
      !std::has_single_bit(width))
    return Error{"its type is not an integer, a bool or a float of up to 64 bits"};
  reply.width = width;
  reply.element = kind == H5T_FLOAT ? Element::Float
                                    : (H5Tget_sign(type) == H5T_SGN_2 ? Element::Signed : Element::Unsigned);
  const hid_t space = H5Dget_space(dataset);
  std::array<hsize_t, H5S_MAX_RANK> shape{};
  const int rank = H5Sget_simple_extent_dims(space, shape.data(), nullptr);
  if (rank < 0) return damaged;
  reply.rank = H5Sget_simple_extent_type(space) == H5S_NULL ? 1 : rank;
  std::ranges::copy(shape, reply.shape.begin());
  const u64 size = Mask{.shape = {shape.begin(), shape.begin() + reply.rank}}.size() * width;
  if (size > kLargestData) return too_large();
  u8* bytes = buffer.reset(size);
  if (H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes) < 0) return damaged;
  return text_of(bytes, size);
}

}  // namespace

void serve_hdf5(const std::string& path, int socket) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);  // A file must not make us load code.
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_file_locking(access, false, true);
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
  std::vector<Entry> entries;
  if (file < 0 || H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add_entry, &entries) < 0)
    return send_reply(socket, {}, Error{"its HDF5 data is damaged, cut short, or of too new a version"});
  if (entries.size() > kMostArrays) return send_reply(socket, {}, too_many_arrays());
  std::string names;
  for (const Entry& entry : entries) names.append(entry.name).push_back('\0');
  send_reply(socket, {}, std::string_view(names));

  Buffer buffer;
  for (u64 index = 0; recv(socket, &index, sizeof(index), MSG_WAITALL) == sizeof(index);) {
    if (entries.at(index).is_elsewhere) {
      send_reply(socket, {}, elsewhere());
      continue;
    }
    const hid_t dataset = H5Dopen2(file, entries[index].name.c_str(), H5P_DEFAULT);
    Hdf5Reply reply;
    const Result<std::string_view> elements = read_dataset(dataset, reply, buffer);
    send_reply(socket, reply, elements);
    H5Dclose(dataset);
  }
}

}  // namespace cuwhy::data
