cuwhy_component(session USES cuwhy_finding)
