// `python -I`, `-E` and a replaced PYTHONPATH keep python/boot off the module path. But Python imports
// `sitecustomize` all the same, and looks among its built-in modules first. So one of that name is added
// here, which puts the folder back and then steps aside.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

#define PYTHON(name, ...) ((void* (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

static char module_name[] = "sitecustomize";

// `site` passes over an ImportError with this name, and what was imported meanwhile stays.
static const char kBoot[] =
    "import os, sys\n"
    "sys.path.insert(0, os.path.abspath(os.path.join(library, '../../python/boot')))\n"
    "import sitecustomize\n"
    "raise ImportError(name='sitecustomize')\n";

static void* boot(void) {
  enum { kStatements = 257 };  // Py_file_input.
  module_name[0] = '-';
  Dl_info own;
  dladdr(kBoot, &own);
  void* names = PYTHON(Py_BuildValue, const char*, ...)(
      "{sOsN}", "__builtins__", PYTHON(PyEval_GetBuiltins, void)(), "library",
      PYTHON(PyUnicode_DecodeFSDefault, const char*)(own.dli_fname));
  return PYTHON(PyRun_StringFlags, const char*, int, void*, void*, void*)(kBoot, kStatements, names, names,
                                                                          NULL);
}

__attribute__((constructor)) static void offer_module(void) {
  const int is_python_3_7_or_later = dlsym(RTLD_DEFAULT, "PyContext_New") != NULL;
  if (is_python_3_7_or_later) {
    PYTHON(PyImport_AppendInittab, const char*, void* (*)(void))(module_name, boot);
  } else {
    dlerror();
  }
}
