#pragma once

// A function that python/cuwhy/native/core.py calls through ctypes.
#define CUWHY_PYTHON_API extern "C" [[gnu::visibility("default")]]
