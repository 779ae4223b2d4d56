// One launcher for Triton kernels of any signature, for the releases that would compile one for each.
//
// launch(flags, scratches, kinds, <the arguments of Triton's own launcher>)
//
// Triton's are the grid (3), the stream, the function, `flags` launch flags, `scratches` buffers, the
// kernel's metadata, the launch's, two hooks, and then the kernel's own. `kinds` has a letter for each of
// those: p pointer, i integer, h fp16, b bf16, f fp32, d fp64, t tensor map, - not passed, ( ) a tuple.
//
// launch_with(inserted, flags, scratches, kinds, <the arguments of a CudaLauncher>)
//
// The same, where the tuple `inserted` has the launch flags and the buffers.
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

#include "cuda.h"

#if PY_VERSION_HEX < 0x030B0000
#define PyFloat_Pack2(value, out, little) _PyFloat_Pack2(value, (unsigned char*)(out), little)
#endif

enum { MAX_ARGUMENTS = 1024 };

// The driver copies from each address as many bytes as the kernel takes, and the machine is little-endian.
typedef struct {
  uint64_t values[MAX_ARGUMENTS];
  void* addresses[MAX_ARGUMENTS];
  int count;
} Arguments;

static PyObject *data_ptr_name, *calls_name;

static int succeeded(CUresult result) {
  const char* message = "unknown error";
  if (result == CUDA_SUCCESS) return 1;
  cuGetErrorString(result, &message);
  PyErr_Format(PyExc_RuntimeError, "Triton Error [CUDA]: %s", message);
  return 0;
}

static uint64_t address_from(PyObject* object, PyObject* method) {
  PyObject* number = PyObject_CallMethodNoArgs(object, method);
  const uint64_t address = number ? PyLong_AsUnsignedLongLong(number) : 0;
  Py_XDECREF(number);
  return address;
}

static uint64_t device_pointer(PyObject* object, int index) {
  if (object == Py_None) return 0;
  if (PyLong_Check(object)) return PyLong_AsUnsignedLongLong(object);
  uint64_t address = address_from(object, data_ptr_name);
  if (PyErr_Occurred()) {
    PyErr_Format(PyExc_TypeError, "Kernel argument %d must be an address or have a data_ptr method", index);
  } else if (address && cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address)) {
    PyErr_Format(PyExc_ValueError, "Kernel argument %d is not memory that the GPU can reach (cpu tensor?)", index);
  }
  return address;
}

static void* tensor_map(PyObject* object) {
  // Triton's own type holds the map after the object's header, at the map's alignment of 128.
  if (strstr(Py_TYPE(object)->tp_name, "PyCUtensorMap")) return (char*)object + 128;
  PyObject* method = PyUnicode_FromString("tma_desc_cpu_ptr");
  const uint64_t address = method ? address_from(object, method) : 0;
  Py_XDECREF(method);
  return (void*)(uintptr_t)address;
}

static int add(Arguments* all, char kind, PyObject* object) {
  if (kind == '-') return 1;
  if (all->count == MAX_ARGUMENTS) return PyErr_SetString(PyExc_ValueError, "too many kernel arguments"), 0;
  const int index = all->count++;
  uint64_t* value = all->addresses[index] = &all->values[index];
  if (kind == 'p') {
    *value = device_pointer(object, index);
  } else if (kind == 'i') {
    *value = PyLong_AsUnsignedLongLongMask(object);
  } else if (kind == 't') {
    all->addresses[index] = tensor_map(object);
  } else {
    const double wide = PyFloat_AsDouble(object);
    const float single = (float)wide;
    if (kind == 'h') PyFloat_Pack2(wide, (char*)value, 1);
    else if (kind == 'd') memcpy(value, &wide, sizeof wide);
    else if (kind == 'f') memcpy(value, &single, sizeof single);
    else memcpy(value, (const char*)&single + 2, 2);  // Triton truncates to bf16 too
  }
  return !PyErr_Occurred();
}

// Returns the kinds after these objects' own, or null.
static const char* add_all(Arguments* all, const char* kinds, PyObject* const* objects, Py_ssize_t count) {
  Py_ssize_t used = 0;
  for (; kinds && *kinds && *kinds != ')' && used < count; ++used) {
    if (*kinds == '(') {
      PyObject* items = PySequence_Fast(objects[used], "a kernel argument must be a tuple");
      kinds = items ? add_all(all, kinds + 1, PySequence_Fast_ITEMS(items), PySequence_Fast_GET_SIZE(items)) : NULL;
      Py_XDECREF(items);
      if (kinds) ++kinds;
    } else {
      kinds = add(all, *kinds, objects[used]) ? kinds + 1 : NULL;
    }
  }
  if (kinds && (used < count || (*kinds && *kinds != ')')))
    return PyErr_SetString(PyExc_TypeError, "wrong number of kernel arguments"), NULL;
  return kinds;
}

// From 3.5 a hook is a chain of calls, which is nearly always empty.
static int is_empty_chain(PyObject* hook) {
  if (strcmp(Py_TYPE(hook)->tp_name, "HookChain") != 0) return 0;
  PyObject* calls = PyObject_GetAttr(hook, calls_name);
  const int is_empty = calls && PyList_Check(calls) && PyList_GET_SIZE(calls) == 0;
  if (!calls) PyErr_Clear();
  Py_XDECREF(calls);
  return is_empty;
}

static int call_hook(PyObject* hook, PyObject* metadata) {
  if (hook == Py_None || is_empty_chain(hook)) return 1;
  PyObject* result = PyObject_CallOneArg(hook, metadata);
  Py_XDECREF(result);
  return result != NULL;
}

// A thread that has not touched CUDA yet has no context.
static int ensure_context(void) {
  CUcontext context;
  CUdevice device;
  if (!succeeded(cuCtxGetCurrent(&context))) return 0;
  return context || (succeeded(cuDeviceGet(&device, 0)) && succeeded(cuDevicePrimaryCtxRetain(&context, device)) &&
                     succeeded(cuCtxSetCurrent(context)));
}

static CUlaunchAttributeValue* attribute(CUlaunchConfig* config, CUlaunchAttributeID id) {
  config->attrs[config->numAttrs].id = id;
  return &config->attrs[config->numAttrs++].value;
}

static PyObject* launch(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  const long flags = count > 8 ? PyLong_AsLong(args[0]) : 0, scratches = count > 8 ? PyLong_AsLong(args[1]) : 0;
  const Py_ssize_t fixed = 12 + flags + scratches;
  if (flags < 0 || scratches < 0 || count < fixed) return PyErr_Format(PyExc_TypeError, "too few launch arguments");
  PyObject* const* tail = args + fixed - 4;
  const char* kinds = PyBytes_AsString(args[2]);
  CUfunction function = PyLong_AsVoidPtr(args[7]);
  const int cooperative = flags > 0 && PyObject_IsTrue(args[8]), dependent = flags > 1 && PyObject_IsTrue(args[9]);

  // Up to 3.5 the metadata ends with the cluster's shape. From 3.6 a cluster is a row.
  int warps, ctas, shared, cluster[3] = {0, 1, 1};
  if (PyErr_Occurred() || !PyArg_ParseTuple(tail[0], "iii|iii", &warps, &ctas, &shared, cluster, cluster + 1, cluster + 2))
    return NULL;
  if (!cluster[0] || ctas == 1) cluster[0] = ctas, cluster[1] = cluster[2] = 1;
  CUlaunchAttribute attributes[4] = {0};
  CUlaunchConfig config = {
      .gridDimX = PyLong_AsLong(args[3]) * cluster[0], .blockDimX = 32 * warps,
      .gridDimY = PyLong_AsLong(args[4]) * cluster[1], .blockDimY = 1,
      .gridDimZ = PyLong_AsLong(args[5]) * cluster[2], .blockDimZ = 1,
      .sharedMemBytes = shared, .hStream = PyLong_AsVoidPtr(args[6]), .attrs = attributes};
  if (PyErr_Occurred() || !ensure_context() || !call_hook(tail[2], tail[1])) return NULL;
  if (cooperative) attribute(&config, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)->cooperative = 1;
  if (dependent)
    attribute(&config, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)->programmaticStreamSerializationAllowed = 1;
  if (ctas != 1) {
    CUlaunchAttributeValue* shape = attribute(&config, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    shape->clusterDim.x = cluster[0], shape->clusterDim.y = cluster[1], shape->clusterDim.z = cluster[2];
    attribute(&config, CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)->clusterSchedulingPolicyPreference =
        CU_CLUSTER_SCHEDULING_POLICY_SPREAD;
    if (ctas > 8 && !succeeded(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)))
      return NULL;
  }

  Arguments all;
  all.count = 0;
  if (!add_all(&all, kinds, args + fixed, count - fixed)) return NULL;
  for (long i = 0; i < scratches; ++i)
    if (!add(&all, 'p', args[8 + flags + i])) return NULL;

  CUresult result = CUDA_SUCCESS;
  if (config.gridDimX && config.gridDimY && config.gridDimZ) {
    Py_BEGIN_ALLOW_THREADS
    result = cuLaunchKernelEx(&config, function, all.addresses, NULL);
    Py_END_ALLOW_THREADS
  }
  if (!succeeded(result) || !call_hook(tail[3], tail[1])) return NULL;
  Py_RETURN_NONE;
}

static PyObject* launch_with(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  enum { BEFORE = 8 };  // flags, scratches, kinds, the grid, the stream and the function
  PyObject* all[MAX_ARGUMENTS];
  if (count <= BEFORE || !PyTuple_Check(args[0]) || count + PyTuple_GET_SIZE(args[0]) > MAX_ARGUMENTS)
    return PyErr_Format(PyExc_TypeError, "wrong number of launch arguments");
  Py_ssize_t used = 0;
  for (Py_ssize_t i = 1; i <= BEFORE; ++i) all[used++] = args[i];
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(args[0]); ++i) all[used++] = PyTuple_GET_ITEM(args[0], i);
  for (Py_ssize_t i = BEFORE + 1; i < count; ++i) all[used++] = args[i];
  return launch(self, all, used);
}

static PyMethodDef methods[] = {{"launch", (PyCFunction)(void (*)(void))launch, METH_FASTCALL, NULL},
                                {"launch_with", (PyCFunction)(void (*)(void))launch_with, METH_FASTCALL, NULL},
                                {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "any_launcher", NULL, -1, methods};

PyMODINIT_FUNC PyInit_any_launcher(void) {
  data_ptr_name = PyUnicode_InternFromString("data_ptr");
  calls_name = PyUnicode_InternFromString("calls");
  return data_ptr_name && calls_name ? PyModule_Create(&module) : NULL;
}
