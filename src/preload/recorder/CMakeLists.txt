# What `cuwhy record` preloads into the program.
enable_language(ASM)
cuwhy_embed(own_kernels.inc ${CMAKE_CURRENT_SOURCE_DIR} *.ptx)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
add_library(cuwhy_recorder MODULE ${sources} ../process/static_guards.cpp)
target_include_directories(cuwhy_recorder SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cuwhy_recorder PRIVATE cuwhy_python cuwhy_session cuwhy_binary cuwhy_ptx ${CMAKE_DL_LIBS})
cuwhy_own_cxx_runtime(cuwhy_recorder)
target_link_options(cuwhy_recorder PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--no-undefined,-z,nodelete,-z,now
  LINKER:-Bsymbolic-functions)
set_target_properties(cuwhy_recorder PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
