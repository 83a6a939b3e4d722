cuwhy_find_archives(archives zstd z)
cuwhy_component(bundle USES cuwhy_checks cuwhy_session ${archives})
