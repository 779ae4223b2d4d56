// Takes the same core calls as DeepSpeed's cpu_adam.
#include <map>

#include "adam_torch.h"

namespace {

// Whether each optimizer is AdamW. Every other setting comes again with each step. Guarded by the GIL.
std::map<int, bool> is_adamw;

int create_adam(int id, double /*lr*/, double /*beta1*/, double /*beta2*/, double /*eps*/, double /*decay*/,
                bool adamw, bool /*log*/) {
  is_adamw[id] = adamw;
  return 0;
}

int destroy_adam(int id) {
  is_adamw.erase(id);
  return 0;
}

int adam_update(int id, int64_t step, double lr, double beta1, double beta2, double eps, double decay,
                bool bias_correction, const at::Tensor& param, const at::Tensor& grad, const at::Tensor& mean,
                const at::Tensor& square) {
  adam::require(is_adamw.count(id), "no optimizer has this id; call create_adam first");
  adam::require(param.defined() && param.is_cpu(), "cpu_adam takes tensors on the cpu device");
  const auto constants = adam::make_step(step, lr, beta1, beta2, eps, decay, bias_correction, is_adamw[id]);
  const auto checked = adam::check(param, grad, mean, square);
  pybind11::gil_scoped_release release;
  adam::run_on_threads(constants, {checked});
  return 0;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("create_adam", &create_adam, "Register an optimizer under an id");
  m.def("adam_update", &adam_update, "One step on one parameter, in place");
  m.def("destroy_adam", &destroy_adam, "Forget an optimizer");
}
