// From the addresses and handles that a program has for its kernels and variables, to ours.
#pragma once

#include "virtual_gpu/device/library.h"

namespace cuwhy::device {

// nvcc's start-up code calls these for every module of a binary, while the dynamic loader holds its lock.
// They only keep lists, and need neither the machine nor its lock.
Library* register_library(const void* image);
void register_symbol(Library* library, const void* key, const char* name);
void unregister_library(Library* library);

// `key` is the host's address of a kernel or variable, or a handle from `kernel_handle`. Null if unknown.
Symbol* find_symbol(const void* key);
Status find_kernel(Symbol** out, const void* key);
Status find_variable(memory::Extent* out, const void* key);

// Modules and libraries that are loaded through the API. The two are the same to us.
Status load_library(Handle* out, Ptx ptx);
Status read_image_file(std::vector<u8>* out, const char* path);
Status unload_library(Handle library);
Status kernel_handle(const void** out, Handle library, const char* name);
Status library_variable(u64* address, u64* size, Handle library, const char* name);
Status count_kernels(unsigned* count, Handle library);
Status list_kernels(const void** out, unsigned capacity, Handle library);

}  // namespace cuwhy::device
