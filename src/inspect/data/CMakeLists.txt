find_library(DEFLATE_LIBRARY libdeflate.a REQUIRED)
find_library(JPEG_LIBRARY libjpeg.a REQUIRED)
find_library(YAML_LIBRARY libyaml.a REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

cuwhy_component(data USES cuwhy_knowledge cuwhy_report ${DEFLATE_LIBRARY} ${JPEG_LIBRARY} ${YAML_LIBRARY})
target_include_directories(cuwhy_data SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

# These run once for a config or a report, so their compile time matters more than their speed.
file(GLOB cold CONFIGURE_DEPENDS config/*.cpp findings/*.cpp libraries/*.cpp)
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS -Og)

# RapidJSON 1.1 adds to a null pointer before its stack's first allocation.
if(CUWHY_SANITIZE)
  set_source_files_properties(formats/coco.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
