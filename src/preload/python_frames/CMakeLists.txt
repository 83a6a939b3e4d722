cuwhy_component(python USES cuwhy_finding ${CMAKE_DL_LIBS})
