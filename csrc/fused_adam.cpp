// Takes the same call as DeepSpeed's fused_adam.
#include "adam_torch.h"

#ifdef WITH_CUDA
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#endif

namespace {

#ifdef WITH_CUDA
// One launch for each run of tensors with the same types.
void run_on_device(const adam::Step& step, const std::vector<adam::Checked>& all, c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  void* stream = c10::cuda::getCurrentCUDAStream().stream();
  std::vector<adam::Tensors> run;
  for (size_t i = 0; i < all.size(); ++i) {
    run.push_back(all[i].tensors);
    if (i + 1 < all.size() && all[i + 1].param == all[i].param && all[i + 1].state == all[i].state) continue;
    const char* error = adam::run_on_gpu(step, all[i].param, all[i].state, run.data(), int(run.size()), stream);
    adam::require(!error, error);
    run.clear();
  }
}
#endif

// `lists` is the gradients, the parameters and the two moments; `mode` is 1 for AdamW and 0 for Adam.
// DeepSpeed's kernel ignores the flag too, and the chunk size is only a matter of tuning.
void multi_tensor_adam(int /*chunk_size*/, const at::Tensor& /*noop_flag*/,
                       const std::vector<std::vector<at::Tensor>>& lists, double lr, double beta1, double beta2,
                       double eps, int64_t step, int mode, int bias_correction, double decay) {
  adam::require(lists.size() == 4, "expected four lists: gradients, parameters and both moments");
  for (const auto& list : lists) adam::require(list.size() == lists[0].size(), "the lists must be equally long");
  adam::require(mode == 0 || mode == 1, "mode must be 0 (Adam) or 1 (AdamW)");
  const auto constants = adam::make_step(step, lr, beta1, beta2, eps, decay, bias_correction, mode == 1);
  std::vector<adam::Checked> all;  // everything is checked before anything is changed
  for (size_t i = 0; i < lists[0].size(); ++i) {
    all.push_back(adam::check(lists[1][i], lists[0][i], lists[2][i], lists[3][i]));
    adam::require(lists[1][i].device() == lists[1][0].device(), "every tensor must be on one device");
  }
  if (all.empty()) return;
  const c10::Device device = lists[1][0].device();
  pybind11::gil_scoped_release release;
#ifdef WITH_CUDA
  if (device.is_cuda()) return run_on_device(constants, all, device);
#endif
  adam::require(device.is_cpu(), "this fused_adam was not built for that device; for a GPU, add \"cuda\" to "
                                 "accelerator under [tool.freeze-ops] and build again");
  adam::run_on_threads(constants, all);
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("multi_tensor_adam", &multi_tensor_adam, "One step on many parameters, in place");
}
