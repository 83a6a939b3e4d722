find_package(GTest REQUIRED)

cuwhy_unit_tests(engine USES cuwhy_checks)
add_test(NAME engine_races_on_one_thread COMMAND engine_tests --gtest_filter=Race.*)
set_tests_properties(engine_races_on_one_thread PROPERTIES ENVIRONMENT CUWHY_THREADS=1)
add_test(NAME engine_compiling_everything COMMAND engine_tests --gtest_filter=-Compiler.*)
set_tests_properties(engine_compiling_everything PROPERTIES ENVIRONMENT CUWHY_COMPILE=always)
cuwhy_unit_tests(device USES cuwhy_device)
cuwhy_unit_tests(readers USES cuwhy_binary cuwhy_engine)
