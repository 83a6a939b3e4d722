cuwhy_component(device USES cuwhy_binary cuwhy_bundle cuwhy_checks cuwhy_engine cuwhy_python cuwhy_session
  cuwhy_wording)
set_source_files_properties(work/special_floats.cpp PROPERTIES COMPILE_OPTIONS -O3)
