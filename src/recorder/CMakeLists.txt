# What the cuwhy process needs to read a recording.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuwhy_recording STATIC ${sources})
target_link_libraries(cuwhy_recording PUBLIC cuwhy_session)

# What `cuwhy record` preloads into the program.
enable_language(ASM)
file(GLOB sources CONFIGURE_DEPENDS guest/*.cpp guest/*.S)
add_library(cuwhy_recorder MODULE ${sources})
target_link_libraries(cuwhy_recorder PRIVATE cuwhy_python cuwhy_session cuwhy_binary cuwhy_ptx ${CMAKE_DL_LIBS})
cuwhy_own_cxx_runtime(cuwhy_recorder)
target_link_options(cuwhy_recorder PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/guest/exports.map,--no-undefined,-z,nodelete,-z,now
  LINKER:-Bsymbolic-functions)
set_target_properties(cuwhy_recorder PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/guest/exports.map)
