# The script that the user's Python runs, as a C++ string.
set(survey ${PROJECT_SOURCE_DIR}/python/cuwhy/survey.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${survey})
file(READ ${survey} script)
file(CONFIGURE OUTPUT survey.inc CONTENT "R\"python(@script@)python\"\n" @ONLY)

cuwhy_component(doctor USES cuwhy_binary cuwhy_knowledge cuwhy_report ${CMAKE_DL_LIBS})
target_include_directories(cuwhy_doctor SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Its time goes to the file system, so more would only slow the build.
target_compile_options(cuwhy_doctor PRIVATE $<$<CONFIG:Release>:-O1>)
