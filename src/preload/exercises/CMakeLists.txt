# The program that `cuwhy record --self-test` records.
cuwhy_embed(kernels.inc ${CMAKE_CURRENT_SOURCE_DIR} *.ptx)
add_executable(cuwhy_exercises exercises.cpp)
target_include_directories(cuwhy_exercises PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(cuwhy_exercises SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cuwhy_exercises PRIVATE ${CMAKE_DL_LIBS})
cuwhy_own_cxx_runtime(cuwhy_exercises)
set_target_properties(cuwhy_exercises PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
