// Many small programs in one, because nvcc is slow: `program NAME [fixed]` runs the case of that name.
// A case with a fault corrects it when `fixed` is set, and marks the line to blame with its name.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Case {
  Case(const char* name, void (*run)(bool)) : name(name), run(run), next(first) { first = this; }

  static inline const Case* first = nullptr;
  const char* name;
  void (*run)(bool);
  const Case* next;
};

#define CASE(name)                                  \
  static void run_##name(bool fixed);               \
  static const Case case_##name(#name, run_##name); \
  static void run_##name([[maybe_unused]] bool fixed)

#define REQUIRE(...) require(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) require_success(static_cast<int>(__VA_ARGS__), __LINE__)

inline void require(bool holds, const char* text, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s does not hold\n", line, text);
  std::exit(2);
}

inline void require_success(int status, int line) {
  if (status == 0) return;
  std::fprintf(stderr, "line %d: status %d\n", line, status);
  std::exit(1);
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* data = nullptr;
  OK(cudaMalloc(&data, values.size() * sizeof(T)));
  OK(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return data;
}

template <class T = int>
T* zeros(size_t count) {
  return upload(std::vector<T>(count));
}

template <class T>
std::vector<T> download(const T* data, size_t count) {
  std::vector<T> values(count);
  OK(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

template <class T = int>
std::vector<T> counting(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>(i);
  return values;
}

int main(int count, char** words) {  // NOLINT(misc-definitions-in-headers)
  for (const Case* candidate = Case::first; count > 1 && candidate != nullptr; candidate = candidate->next) {
    if (std::strcmp(candidate->name, words[1]) != 0) continue;
    candidate->run(count > 2);
    OK(cudaGetLastError());
    // A run that does no work is never clean, and many cases only ask or allocate.
    int pair[2] = {};
    OK(cudaMemcpy(pair, pair + 1, sizeof(int), cudaMemcpyHostToHost));
    OK(cudaDeviceSynchronize());
    std::printf("finished\n");
    return 0;
  }
  std::fprintf(stderr, "no such case\n");
  return 3;
}
