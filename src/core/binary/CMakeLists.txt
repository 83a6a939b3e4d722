cuwhy_component(binary USES cuwhy_support ${LZ4_LIBRARY} ${ZSTD_LIBRARY})
