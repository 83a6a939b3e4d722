cuwhy_component(engine USES cuwhy_memory cuwhy_ptx)
target_include_directories(cuwhy_engine SYSTEM PRIVATE ${XBYAK_INCLUDE_DIR})
# Instructions are written as scalar functions and vectorised by the compiler. Fusing a multiplication
# with an addition would change their bits, and nothing reads errno. A stray floating-point flag only costs a search
# for NaNs. Addresses are computed before they are checked, so they must be allowed to wrap.
target_compile_options(cuwhy_engine PRIVATE
  -ftree-vectorize -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -fno-strict-overflow)
# Here it would join the loads of fields that were just stored apart, and the processor stalls on that.
set_source_files_properties(execution/access.cpp execution/affine.cpp execution/feeds.cpp instructions/lanewise.cpp
  PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
# Their products are exact unless they leave the range of a single, so fusing changes no bit.
set_source_files_properties(instructions/tile_products.cpp instructions/packed_product.cpp
  PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(CUWHY_SANITIZE)
  # GCC reports that wrapping even where it is defined.
  target_compile_options(cuwhy_engine PRIVATE -fno-sanitize=pointer-overflow)
endif()
