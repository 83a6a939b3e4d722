cuwhy_component(cause USES cuwhy_engine)
