cuwhy_component(recording USES cuwhy_session)
