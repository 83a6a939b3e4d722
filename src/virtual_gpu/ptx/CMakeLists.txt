cuwhy_component(ptx USES cuwhy_support)
