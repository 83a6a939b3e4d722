find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/format-inl.h REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)

# Static, because the program under test may bring other versions of the same libraries.
find_library(LZ4_LIBRARY liblz4.a REQUIRED)
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
