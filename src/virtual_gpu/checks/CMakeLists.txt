cuwhy_component(checks USES cuwhy_cause)
