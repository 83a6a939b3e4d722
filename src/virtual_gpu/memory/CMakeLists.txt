cuwhy_component(memory USES cuwhy_finding)
