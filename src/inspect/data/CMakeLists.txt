cuwhy_find_archives(archives tiff gif webp lzma minizip hdf5_serial sz aec z deflate jpeg yaml zstd)
find_path(HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial REQUIRED)
find_path(STB_INCLUDE_DIR stb/stb_image.h REQUIRED)

cuwhy_component(data USES cuwhy_knowledge cuwhy_report ${archives} ${CMAKE_DL_LIBS})
target_include_directories(cuwhy_data SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR} ${STB_INCLUDE_DIR})

# These run once for a config or a report, so their compile time matters more than their speed.
file(GLOB cold CONFIGURE_DEPENDS config/*.cpp findings/*.cpp libraries/*.cpp)
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS -Og)

# RapidJSON 1.1 adds to a null pointer before its stack's first allocation.
if(CUWHY_SANITIZE)
  set_source_files_properties(formats/coco.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
