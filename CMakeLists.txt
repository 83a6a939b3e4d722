cmake_minimum_required(VERSION 3.22)
project(cuwhy VERSION 0.1.0 LANGUAGES C CXX)

option(CUWHY_TESTS "Also build the unit tests and the developers' tools" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Component.cmake)

# Lowest layer first.
foreach(folder
    core/support
    core/finding
    core/session
    core/binary
    core/knowledge
    report/wording
    virtual_gpu/ptx
    virtual_gpu/memory
    virtual_gpu/engine
    virtual_gpu/cause
    virtual_gpu/checks
    virtual_gpu/bundle
    preload/python_frames
    virtual_gpu/device
    virtual_gpu/blas
    preload/process
    preload/shims
    preload/recorder
    preload/exercises
    report
    inspect/recording
    inspect/triage
    inspect/doctor
    inspect/data
    cli
)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(python)
include(cmake/Install.cmake)

if(CUWHY_TESTS)
  enable_testing()
  add_subdirectory(tools)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
