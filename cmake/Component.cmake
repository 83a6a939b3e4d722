# cuwhy_component(NAME [WITHOUT subfolder] [USES libraries...]): every .cpp below this folder, as the static library cuwhy_NAME.
function(cuwhy_component name)
  cmake_parse_arguments(ARG "" "WITHOUT" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(ARG_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "/${ARG_WITHOUT}/[^/]*$")
  endif()
  add_library(cuwhy_${name} STATIC ${sources})
  target_include_directories(cuwhy_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(cuwhy_${name} PUBLIC ${ARG_USES})
endfunction()

# cuwhy_own_cxx_runtime(TARGET): links the C++ runtime in. Its unused parts are dropped, since one of them
# would ask for a newer glibc than all the rest.
function(cuwhy_own_cxx_runtime target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endfunction()

# cuwhy_unit_tests(NAME [USES libraries...]): every .cpp in tests/unit/NAME, as one GoogleTest program.
function(cuwhy_unit_tests name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  # Tests are long and run once, so compile time matters more than their speed.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

# cuwhy_embed(OUTPUT FOLDER PATTERN): the matching files as rows of a C++ table, {"name below FOLDER", "text"}.
function(cuwhy_embed output folder pattern)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/${pattern})
  set(rows "")
  foreach(name IN LISTS names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    file(READ ${folder}/${name} text)
    string(APPEND rows "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@rows@" @ONLY)
endfunction()
