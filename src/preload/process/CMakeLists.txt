set(CMAKE_C_VISIBILITY_PRESET hidden)

# The cuwhy process notes the endings of its own children with this.
add_library(cuwhy_ending STATIC ending.c)
target_include_directories(cuwhy_ending PUBLIC ${PROJECT_SOURCE_DIR}/src)

# Preloaded into every process of a job, shells included, so it is C and needs only libc.
add_library(cuwhy_process MODULE exits.c inheritance.c python_boot.c)
set_target_properties(cuwhy_process PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/preload)
target_link_libraries(cuwhy_process PRIVATE cuwhy_ending ${CMAKE_DL_LIBS})
target_link_options(cuwhy_process PRIVATE LINKER:-z,now,-z,nodelete,-z,noseparate-code)

# Only `cuwhy scan` preloads this.
add_library(cuwhy_holes MODULE holes.c)
target_link_libraries(cuwhy_holes PRIVATE ${CMAKE_DL_LIBS})
