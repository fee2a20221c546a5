"""A GEMV in a PyTorch extension, in two launches on a side stream. FAULT in the environment switches a bug on.

It includes only those of PyTorch's headers that compile in seconds, and so takes addresses in place of tensors.
"""

import os

import torch
from torch.utils.cpp_extension import load_inline

FAULT = os.environ.get("FAULT", "")

HOST = """
#include <Python.h>
int launch(const long long* words);

static PyObject* call(PyObject*, PyObject* list) {
  long long words[8];
  for (int i = 0; i < 8; ++i) words[i] = PyLong_AsLongLong(PyList_GetItem(list, i));
  return PyLong_FromLong(launch(words));
}
static PyMethodDef methods[] = {{"launch", call, METH_O}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gemv", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_gemv() { return PyModule_Create(&definition); }
"""

CUDA = """
#include <c10/cuda/CUDAStream.h>

__device__ float value_of(int code) { return (0xC8643210U >> 4 * (code & 7) & 15) * (code < 8 ? 0.5F : -0.5F); }

__global__ void gemv(const uint8_t* weight, const float* scales, const float* x, float* sums, long long k, bool syncs) {
  __shared__ float parts[32];
  float sum = 0;
  for (long long j = threadIdx.x; j < k; j += 32) {
    const long long at = blockIdx.x * k + j;
    sum += value_of(weight[at / 2] >> at % 2 * 4 & 15) * scales[at / 16] * x[j];
  }
  parts[threadIdx.x] = sum;
  if (syncs) __syncwarp();
  if (threadIdx.x != 0) return;
  for (int lane = 1; lane < 32; ++lane) sum += parts[lane];
  sums[blockIdx.x] += sum;
}

int launch(const long long* w) {
  gemv<<<w[4], 32, 0, c10::cuda::getCurrentCUDAStream()>>>(
      (uint8_t*)w[0], (float*)w[1], (float*)w[2], (float*)w[3], w[5], w[6]);
  return cudaGetLastError();
}
"""

module = load_inline("gemv", HOST, CUDA, no_implicit_headers=True)
side = torch.cuda.Stream()
assert torch.cuda.get_device_properties(0).multi_processor_count > 0

fp4check_contract = {"operands": [["nvfp4", "f16"]], "max_l": 1, "k_multiple": 16, "outputs": ["f32"]}


def fp4check_gemv(x, weight, weight_scales):
    assert x.is_cuda
    (m, _), k = weight.shape, x.shape[1]
    weight, scales, x = weight.contiguous(), weight_scales.float().contiguous(), x.float().contiguous()
    sums = (torch.empty if FAULT == "unwritten" else torch.zeros)(1, m - (FAULT == "short" and m > 1), device="cuda")
    if FAULT != "early":
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        pointers = [tensor.data_ptr() for tensor in (weight, scales, x, sums)]
        assert module.launch([*pointers, m, k, FAULT != "race", 0]) == 0
        done = side.record_event()
    torch.cuda.current_stream().wait_event(done)
    return sums if sums.shape[1] == m else torch.cat([sums, sums[:, :1]], 1)
