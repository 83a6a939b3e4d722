cuwhy_find_archives(archives re2 dw elf bz2 lzma z)
cuwhy_component(report WITHOUT wording USES cuwhy_session cuwhy_wording ${archives} ${CMAKE_DL_LIBS})
target_include_directories(cuwhy_report SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_compile_definitions(cuwhy_report PUBLIC CUWHY_VERSION="${PROJECT_VERSION}")
