find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

cuwhy_embed(files.inc ${PROJECT_SOURCE_DIR}/knowledge *.toml)

cuwhy_component(knowledge USES cuwhy_support)
target_include_directories(cuwhy_knowledge SYSTEM PRIVATE ${TOML_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(table.cpp PROPERTIES COMPILE_OPTIONS -O1)
