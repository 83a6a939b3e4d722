cuwhy_component(blas USES cuwhy_device ${CMAKE_DL_LIBS})

# Without threads of its own, and hidden: the program usually brings another BLAS.
find_library(OPENBLAS_LIBRARY libopenblas.a PATH_SUFFIXES openblas-serial REQUIRED)
add_library(cuwhy_openblas MODULE plugin/openblas.c)
set_target_properties(cuwhy_openblas PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(cuwhy_openblas PRIVATE ${OPENBLAS_LIBRARY} Threads::Threads m)
target_link_options(cuwhy_openblas PRIVATE
  LINKER:--exclude-libs,ALL,--no-undefined,--strip-all
  LINKER:--wrap=getenv,--wrap=blas_memory_alloc,--wrap=blas_memory_free)
