find_library(DW_LIBRARY dw REQUIRED)
find_library(RE2_LIBRARY libre2.a REQUIRED)
cuwhy_component(report WITHOUT wording USES cuwhy_session cuwhy_wording ${DW_LIBRARY} ${RE2_LIBRARY})
target_compile_definitions(cuwhy_report PUBLIC CUWHY_VERSION="${PROJECT_VERSION}")
