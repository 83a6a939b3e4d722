# What `cuwhy record` preloads into the program.
enable_language(ASM)
cuwhy_embed(own_kernels.inc ${CMAKE_CURRENT_SOURCE_DIR} *.ptx)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
file(GLOB frame_sources CONFIGURE_DEPENDS ../python_frames/*.cpp)
add_library(cuwhy_recorder MODULE ${sources} ${frame_sources} ../process/static_guards.cpp)
# A launch's cost is the cache lines and pages that it touches, so its code is joined across files.
set_source_files_properties(${sources} ${frame_sources} PROPERTIES COMPILE_OPTIONS "-flto;-fno-plt;-ftls-model=initial-exec")
target_link_options(cuwhy_recorder PRIVATE -flto -flto-partition=one)
target_include_directories(cuwhy_recorder SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cuwhy_recorder PRIVATE cuwhy_finding cuwhy_session cuwhy_binary cuwhy_ptx ${CMAKE_DL_LIBS})
cuwhy_own_cxx_runtime(cuwhy_recorder)
target_link_options(cuwhy_recorder PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--no-undefined,-z,nodelete,-z,now
  LINKER:-Bsymbolic-functions)
set_target_properties(cuwhy_recorder PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
