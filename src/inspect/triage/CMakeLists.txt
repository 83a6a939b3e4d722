cuwhy_find_archives(archives z)
cuwhy_component(triage USES cuwhy_knowledge cuwhy_report ${archives})
