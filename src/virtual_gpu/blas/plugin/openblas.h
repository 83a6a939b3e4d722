// The one thing that we take from a real BLAS. It is a library of its own, loaded at the first product.
// This header is C.
#pragma once

#include <stdbool.h>

// c = alpha * a * b + beta * c, column-major.
struct CuwhyProduct {
  char type;  // 's', 'd', 'c' or 'z'.
  bool transpose_a, transpose_b;
  int m, n, k;
  const void *alpha, *a, *b, *beta;
  void* c;
  int lda, ldb, ldc;
};

#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) void
    cuwhy_multiply(const struct CuwhyProduct* product);
