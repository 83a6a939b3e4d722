find_library(ZLIB_LIBRARY libz.a REQUIRED)
cuwhy_component(bundle USES cuwhy_checks cuwhy_session ${ZSTD_LIBRARY} ${ZLIB_LIBRARY})
