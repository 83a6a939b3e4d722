find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/format-inl.h REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

# cuwhy_find_archives(RESULT NAME...): the paths of libNAME.a. Name each before those that it needs.
# Static, because a checked program may bring other versions, and an installed cuwhy needs only glibc.
function(cuwhy_find_archives result)
  set(paths "")
  foreach(name IN LISTS ARGN)
    string(TOUPPER ${name}_ARCHIVE variable)
    find_library(${variable} lib${name}.a REQUIRED)
    list(APPEND paths ${${variable}})
  endforeach()
  set(${result} ${paths} PARENT_SCOPE)
endfunction()
