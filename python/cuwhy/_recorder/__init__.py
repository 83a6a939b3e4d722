"""The Python side of `cuwhy record` and `cuwhy run --batch`; src/inspect/recording/ is the other."""
