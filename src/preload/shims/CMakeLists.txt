add_subdirectory(stubs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(cuwhy_core MODULE ${sources} ../process/static_guards.cpp)
target_link_libraries(cuwhy_core PRIVATE cuwhy_blas cuwhy_device nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
cuwhy_own_cxx_runtime(cuwhy_core)
target_link_options(cuwhy_core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/core.map,--no-undefined,-z,nodelete)
set_target_properties(cuwhy_core PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/core.map)
