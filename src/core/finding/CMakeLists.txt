cuwhy_component(finding USES cuwhy_support nlohmann_json::nlohmann_json)
