// The CPU kernel. The compiler vectorises it for whichever CPU level it is built for.
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <type_traits>

#if defined(__F16C__) || defined(__AVX2__)
#include <immintrin.h>
#define HAS_F16C
#endif

#include "adam.h"

namespace adam {
namespace {

// Short enough that the widened copies stay in the first-level cache, and that the requests for
// memory further ahead are spread evenly between the arithmetic.
constexpr int kTile = 64;
constexpr int kAhead = 512;

template <typename T>
inline void prefetch(const T* tile) {
#ifdef __GNUC__
  for (int i = 0; i < kTile; i += 64 / sizeof(T)) __builtin_prefetch(tile + kAhead + i);
#endif
}

// The tile as floats: itself if it is fp32, else a copy in `buffer`.
template <typename T>
inline float* widen(T* tile, float* buffer, int size) {
  if constexpr (std::is_same_v<T, float>) {
    return tile;
  } else {
    int i = 0;
#ifdef HAS_F16C
    if constexpr (std::is_same_v<T, c10::Half>)
      for (; i + 8 <= size; i += 8)
        _mm256_storeu_ps(buffer + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<__m128i*>(tile + i))));
#endif
    for (; i < size; ++i) buffer[i] = tile[i];
    return buffer;
  }
}

template <typename T>
inline void narrow(const float* values, T* tile, int size) {
  if constexpr (!std::is_same_v<T, float>) {
    int i = 0;
#ifdef HAS_F16C
    if constexpr (std::is_same_v<T, c10::Half>)
      for (; i + 8 <= size; i += 8)
        _mm_storeu_si128(reinterpret_cast<__m128i*>(tile + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT));
#endif
    for (; i < size; ++i) tile[i] = T(values[i]);
  }
}

template <typename P, typename S>
inline void run_tile(const Step& step, P* param, P* grad, S* mean, S* square, int size) {
  alignas(64) float buffers[4][kTile];
  float* p = widen(param, buffers[0], size);
  const float* g = widen(grad, buffers[1], size);
  float* m = widen(mean, buffers[2], size);
  float* v = widen(square, buffers[3], size);
#ifndef _MSC_VER
#pragma omp simd
#endif
  for (int i = 0; i < size; ++i) update(step, p[i], g[i], m[i], v[i]);
  narrow(p, param, size);
  narrow(m, mean, size);
  narrow(v, square, size);
}

template <typename P, typename S>
void run(const Step step, const Tensors& t, int64_t at, int64_t end) {
  P* param = static_cast<P*>(t.param);
  P* grad = static_cast<P*>(const_cast<void*>(t.grad));
  S* mean = static_cast<S*>(t.mean);
  S* square = static_cast<S*>(t.square);
  for (; at + kTile <= end; at += kTile) {
    prefetch(param + at), prefetch(grad + at), prefetch(mean + at), prefetch(square + at);
    run_tile(step, param + at, grad + at, mean + at, square + at, kTile);
  }
  run_tile(step, param + at, grad + at, mean + at, square + at, static_cast<int>(end - at));
}

template <typename P>
void run_with_state(const Step& step, Type state, const Tensors& t, int64_t begin, int64_t end) {
  state == Type::f32 ? run<P, float>(step, t, begin, end) : run<P, P>(step, t, begin, end);
}

}  // namespace

void run_on_cpu(const Step& step, Type param, Type state, const Tensors& t, int64_t begin, int64_t end) {
  switch (param) {
    case Type::f32: return run<float, float>(step, t, begin, end);
    case Type::f16: return run_with_state<c10::Half>(step, state, t, begin, end);
    case Type::bf16: return run_with_state<c10::BFloat16>(step, state, t, begin, end);
  }
}

}  // namespace adam
