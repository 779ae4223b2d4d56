// Adam and AdamW on plain pointers. The kernels include none of torch's large headers, so compiling
// them once for each CPU level and GPU costs little.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ADAM_INLINE __host__ __device__ __forceinline__
#else
#define ADAM_INLINE inline
#endif

namespace adam {

enum class Type { f32, f16, bf16 };

// One step's constants. Adam's weight decay is `l2`, and AdamW's is `shrink`.
struct Step {
  float beta1, rest1, beta2, rest2, eps, l2, shrink, step_size, unbias2;
};

// A parameter and its gradient have one type. The two moments have that type or fp32.
struct Tensors {
  void* param;
  const void* grad;
  void* mean;
  void* square;
  int64_t size;
};

ADAM_INLINE void update(const Step& s, float& param, float grad, float& mean, float& square) {
  grad += s.l2 * param;
  mean = s.beta1 * mean + s.rest1 * grad;
  square = s.beta2 * square + s.rest2 * grad * grad;
  param = s.shrink * param - s.step_size * mean / (sqrtf(square) * s.unbias2 + s.eps);
}

// Elements [begin, end), on the calling thread.
void run_on_cpu(const Step& step, Type param, Type state, const Tensors& tensors, int64_t begin, int64_t end);

// Returns CUDA's error message, or null.
const char* run_on_gpu(const Step& step, Type param, Type state, const Tensors* tensors, int count, void* stream);

}  // namespace adam
