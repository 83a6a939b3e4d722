# The program finds lib/cuwhy from its own place, so an installed tree can be moved. A wheel has the same layout.
set(programs bin)
set(root .)
if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(root ${SKBUILD_DATA_DIR})
endif()
set(libraries ${root}/lib/cuwhy)

if(NOT CUWHY_SANITIZE)
  cuwhy_own_cxx_runtime(cuwhy)
endif()
install(TARGETS cuwhy DESTINATION ${programs})

install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ DESTINATION ${libraries}
  USE_SOURCE_PERMISSIONS PATTERN python EXCLUDE)
install(DIRECTORY python/cuwhy DESTINATION ${libraries}/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY python/boot DESTINATION ${libraries}/python)
install(DIRECTORY schema/ DESTINATION ${root}/share/cuwhy)
install(FILES LICENSE DESTINATION ${root}/share/doc/cuwhy)
install(FILES src/cli/completion/cuwhy.bash DESTINATION ${root}/share/bash-completion/completions RENAME cuwhy)
install(FILES src/cli/completion/cuwhy.zsh DESTINATION ${root}/share/zsh/site-functions RENAME _cuwhy)
install(FILES src/cli/completion/cuwhy.fish DESTINATION ${root}/share/fish/vendor_completions.d)

# The licences of what is compiled in, as Debian's packages give them.
foreach(package
    libaec-dev libbz2-dev libcli11-dev libdeflate-dev libdw-dev libelf-dev libfmt-dev libgif-dev libhdf5-dev
    libjpeg62-turbo-dev liblz4-dev liblzma-dev libminizip-dev libopenblas-serial-dev libre2-dev libstb-dev libstdc++6
    libtiff-dev libtomlplusplus-dev libwebp-dev libxbyak-dev libyaml-dev libzstd-dev nlohmann-json3-dev rapidjson-dev
    zlib1g-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${root}/share/doc/cuwhy/third-party RENAME ${package} OPTIONAL)
endforeach()
