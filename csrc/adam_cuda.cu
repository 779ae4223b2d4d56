// The GPU kernel: many tensors in one launch.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "adam.h"

namespace adam {
namespace {

constexpr int kThreads = 256;
constexpr int kWidth = 4;  // elements that a thread moves in one access
constexpr int kChunk = kThreads * kWidth;
constexpr int kBatch = 88;  // as many as fit in the 4 KB of a kernel's arguments

struct Batch {
  Tensors tensors[kBatch];
  int end_block[kBatch];  // tensor i has the blocks from end_block[i - 1] up to this
  int count;
};

template <typename T>
struct alignas(sizeof(T) * kWidth) Vector {
  T at[kWidth];
};

// torch's flags remove the implicit conversions of the half types.
__device__ float widen(float x) { return x; }
__device__ float widen(__half x) { return __half2float(x); }
__device__ float widen(__nv_bfloat16 x) { return __bfloat162float(x); }
__device__ void narrow(float x, float& out) { out = x; }
__device__ void narrow(float x, __half& out) { out = __float2half(x); }
__device__ void narrow(float x, __nv_bfloat16& out) { out = __float2bfloat16(x); }

template <typename P, typename S>
__device__ void update_one(const Step& step, P& param, P grad, S& mean, S& square) {
  float p = widen(param), m = widen(mean), v = widen(square);
  update(step, p, widen(grad), m, v);
  narrow(p, param), narrow(m, mean), narrow(v, square);
}

template <typename T>
__device__ bool aligned(const T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % sizeof(Vector<T>) == 0;
}

template <typename P, typename S>
__global__ void __launch_bounds__(kThreads) kernel(const Step step, const Batch batch) {
  int index = 0;
  for (int last = batch.count - 1; index < last;) {
    const int middle = (index + last) / 2;
    if (static_cast<int>(blockIdx.x) < batch.end_block[middle]) last = middle;
    else index = middle + 1;
  }
  const Tensors t = batch.tensors[index];
  const int64_t block = blockIdx.x - (index ? batch.end_block[index - 1] : 0);
  const int64_t at = block * kChunk + threadIdx.x * kWidth;
  P* param = static_cast<P*>(t.param) + at;
  const P* grad = static_cast<const P*>(t.grad) + at;
  S* mean = static_cast<S*>(t.mean) + at;
  S* square = static_cast<S*>(t.square) + at;

  if (at + kWidth <= t.size && aligned(param) && aligned(grad) && aligned(mean) && aligned(square)) {
    auto p = *reinterpret_cast<Vector<P>*>(param);
    const auto g = *reinterpret_cast<const Vector<P>*>(grad);
    auto m = *reinterpret_cast<Vector<S>*>(mean);
    auto v = *reinterpret_cast<Vector<S>*>(square);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) update_one(step, p.at[i], g.at[i], m.at[i], v.at[i]);
    *reinterpret_cast<Vector<P>*>(param) = p;
    *reinterpret_cast<Vector<S>*>(mean) = m;
    *reinterpret_cast<Vector<S>*>(square) = v;
  } else {
    for (int i = 0; i < kWidth && at + i < t.size; ++i) update_one(step, param[i], grad[i], mean[i], square[i]);
  }
}

template <typename P>
auto kernel_for(Type state) {
  return state == Type::f32 ? kernel<P, float> : kernel<P, P>;
}

}  // namespace

const char* run_on_gpu(const Step& step, Type param, Type state, const Tensors* tensors, int count, void* stream) {
  const auto launch = param == Type::f32   ? kernel_for<float>(state)
                      : param == Type::f16 ? kernel_for<__half>(state)
                                           : kernel_for<__nv_bfloat16>(state);
  for (int next = 0; next < count;) {
    Batch batch{};
    int blocks = 0;
    for (; next < count && batch.count < kBatch; ++next) {
      blocks += static_cast<int>((tensors[next].size + kChunk - 1) / kChunk);
      batch.tensors[batch.count] = tensors[next];
      batch.end_block[batch.count++] = blocks;
    }
    if (blocks) launch<<<blocks, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(step, batch);
  }
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace adam
