# A toolchain for glibc 2.28: conda-forge's GCC and sysroot, which `scripts/setup manylinux` installs.
# Debian's headers and static libraries serve for everything but glibc, so they are searched last.
set(tools "$ENV{CUWHY_MANYLINUX}/bin/x86_64-conda-linux-gnu")
set(CMAKE_C_COMPILER "${tools}-gcc")
set(CMAKE_CXX_COMPILER "${tools}-g++")
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH /usr/lib/x86_64-linux-gnu)
list(APPEND CMAKE_SYSTEM_INCLUDE_PATH /usr/include/x86_64-linux-gnu)
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_INIT "-idirafter /usr/include/x86_64-linux-gnu -idirafter /usr/include")
endforeach()
