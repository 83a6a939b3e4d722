find_package(ZLIB REQUIRED)
cuwhy_component(triage USES cuwhy_knowledge cuwhy_report ZLIB::ZLIB)
