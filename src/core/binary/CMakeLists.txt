cuwhy_find_archives(archives lz4 zstd)
cuwhy_component(binary USES cuwhy_support ${archives})
