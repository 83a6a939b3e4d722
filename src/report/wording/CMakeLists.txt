cuwhy_component(wording USES cuwhy_finding)
