cmake_minimum_required(VERSION 3.22)
project(cuwhy VERSION 0.1.0 LANGUAGES C CXX)

option(CUWHY_TESTS "Build the unit tests" ON)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Component.cmake)

# Lowest layer first.
foreach(folder
    support
    finding
    session
    process
    binary
    ptx
    memory
    engine
    cause
    python
    checks
    bundle
    device
    blas
    shims
    recorder
    report
    knowledge
    triage
    doctor
    data
    cli
)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(python)
add_subdirectory(tools)
include(cmake/Install.cmake)

if(CUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
