#include "openblas.h"

#include <pthread.h>
#include <stddef.h>
#include <string.h>

typedef void Gemm(const char*, const char*, const int*, const int*, const int*, const void*, const void*,
                  const int*, const void*, const int*, const void*, void*, const int*);
Gemm sgemm_, dgemm_, cgemm_, zgemm_;

// Stands in for getenv within OpenBLAS. The program's settings are for its own BLAS, and OpenBLAS would
// take a processor newer than itself for one without AVX.
char* __wrap_getenv(const char* name) {
  if (strcmp(name, "OPENBLAS_CORETYPE") != 0) return NULL;
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) return "SkylakeX";
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? "Haswell" : NULL;
}

// A build without threads takes its buffers from a table without a lock, and we call it from many.
static pthread_mutex_t buffers = PTHREAD_MUTEX_INITIALIZER;
void* __real_blas_memory_alloc(int position);
void __real_blas_memory_free(void* buffer);

void* __wrap_blas_memory_alloc(int position) {
  pthread_mutex_lock(&buffers);
  void* buffer = __real_blas_memory_alloc(position);
  pthread_mutex_unlock(&buffers);
  return buffer;
}

void __wrap_blas_memory_free(void* buffer) {
  pthread_mutex_lock(&buffers);
  __real_blas_memory_free(buffer);
  pthread_mutex_unlock(&buffers);
}

void cuwhy_multiply(const struct CuwhyProduct* product) {
  Gemm* gemm = sgemm_;
  if (product->type == 'd') gemm = dgemm_;
  if (product->type == 'c') gemm = cgemm_;
  if (product->type == 'z') gemm = zgemm_;
  gemm(product->transpose_a ? "T" : "N", product->transpose_b ? "T" : "N", &product->m, &product->n,
       &product->k, product->alpha, product->a, &product->lda, product->b, &product->ldb, product->beta,
       product->c, &product->ldc);
}
