// Between torch and the kernels: check the tensors, and spread the work over torch's threads.
#pragma once

#include <ATen/Parallel.h>
#include <torch/csrc/utils/pybind.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "adam.h"

namespace adam {

inline void require(bool condition, const char* message) {
  if (!condition) throw std::runtime_error(message);
}

inline Step make_step(int64_t step, double lr, double beta1, double beta2, double eps, double decay,
                      bool bias_correction, bool adamw) {
  require(step >= 1, "step must be 1 or more");
  const double bias1 = bias_correction ? 1 - std::pow(beta1, step) : 1;
  const double bias2 = bias_correction ? 1 - std::pow(beta2, step) : 1;
  return {float(beta1), float(1 - beta1), float(beta2), float(1 - beta2), float(eps), float(adamw ? 0 : decay),
          float(adamw ? 1 - lr * decay : 1), float(lr / bias1), float(1 / std::sqrt(bias2))};
}

inline Type type_of(const at::Tensor& tensor) {
  const auto type = tensor.scalar_type();
  require(type == at::kFloat || type == at::kHalf || type == at::kBFloat16, "dtype must be fp32, fp16 or bf16");
  return type == at::kFloat ? Type::f32 : type == at::kHalf ? Type::f16 : Type::bf16;
}

inline bool same_order(const at::Tensor& a, const at::Tensor& b) {
  for (int64_t dim = 0; dim < a.dim(); ++dim)
    if (a.size(dim) > 1 && a.stride(dim) != b.stride(dim)) return a.numel() == 0;
  return true;
}

struct Checked {
  Tensors tensors;
  Type param, state;
};

inline Checked check(const at::Tensor& param, const at::Tensor& grad, const at::Tensor& mean,
                     const at::Tensor& square) {
  for (const at::Tensor* tensor : {&param, &grad, &mean, &square}) {
    require(tensor->defined() && tensor->layout() == at::kStrided, "every tensor must be dense");
    require(tensor->device() == param.device(), "a parameter, its gradient and its moments must share a device");
    require(tensor->sizes() == param.sizes(), "a parameter, its gradient and its moments must share a shape");
    require(tensor->is_non_overlapping_and_dense() && same_order(*tensor, param),
            "a parameter, its gradient and its moments must have the same strides, with no gaps");
  }
  const Type type = type_of(param), state = type_of(mean);
  require(type_of(grad) == type, "a gradient must have its parameter's dtype");
  require(type_of(square) == state && (state == type || state == Type::f32),
          "both moments must have their parameter's dtype, or both fp32");
  return {{param.data_ptr(), grad.data_ptr(), mean.data_ptr(), square.data_ptr(), param.numel()}, type, state};
}

// All the tensors as one range, so that many small ones use every thread too.
inline void run_on_threads(const Step& step, const std::vector<Checked>& all) {
  constexpr int64_t kBlock = 4096;  // whole blocks, so that no result depends on the number of threads
  std::vector<int64_t> ends;
  for (const Checked& each : all)
    ends.push_back((ends.empty() ? 0 : ends.back()) + (each.tensors.size + kBlock - 1) / kBlock);
  at::parallel_for(0, ends.empty() ? 0 : ends.back(), 4, [&](int64_t block, int64_t end) {
    for (size_t i = std::upper_bound(ends.begin(), ends.end(), block) - ends.begin(); block < end; block = ends[i++]) {
      const int64_t first = i ? ends[i - 1] : 0;
      const int64_t stop = std::min((std::min(end, ends[i]) - first) * kBlock, all[i].tensors.size);
      run_on_cpu(step, all[i].param, all[i].state, all[i].tensors, (block - first) * kBlock, stop);
    }
  });
}

}  // namespace adam
