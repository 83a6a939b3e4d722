# Runs at install time: copies the shared libraries that `program` needs, and other people's licences.
cmake_policy(VERSION 3.22)
cmake_path(ABSOLUTE_PATH root BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")

# Debian's packages of what is compiled in.
set(packages libcli11-dev libfmt-dev liblz4-dev libopenblas-serial-dev libre2-dev libstdc++6 libtomlplusplus-dev
  libxbyak-dev libzstd-dev nlohmann-json3-dev rapidjson-dev)
list(APPEND packages libaec-dev libdeflate-dev libgif-dev libhdf5-dev libjpeg62-turbo-dev liblzma-dev libminizip-dev
  libstb-dev libtiff-dev libwebp-dev libyaml-dev zlib1g-dev)

if(bundles_libraries)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR needed
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
  foreach(library IN LISTS needed)
    # As a plain file under the name that is asked for, since a wheel holds no links.
    cmake_path(GET library FILENAME name)
    file(REAL_PATH "${library}" real)
    file(INSTALL "${real}" DESTINATION "${root}/lib/cuwhy/bundled" TYPE FILE RENAME "${name}")
    list(APPEND patterns "*-linux-gnu/${name}")
  endforeach()
  execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")
  list(APPEND packages ${owners})
endif()

foreach(package IN LISTS packages)
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    file(INSTALL "${notice}" DESTINATION "${root}/share/doc/cuwhy/third-party" TYPE FILE RENAME ${package})
  endif()
endforeach()
