cuwhy_component(support USES Threads::Threads)
target_include_directories(cuwhy_support SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
