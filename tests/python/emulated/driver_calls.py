"""A sound kernel whose alpha is copied by PTX that it loads from a file, as libraries with their own JIT do."""

import ctypes
import functools
import tempfile

import torch

import fp4check

PTX = b""".version 8.0
.target sm_80
.address_size 64
.entry copy(.param .u64 from, .param .u64 to) {
.reg .b64 %from, %to;
.reg .b32 %word;
ld.param.u64 %from, [from]; ld.param.u64 %to, [to]; ld.global.u32 %word, [%from]; st.global.u32 [%to], %word;
}
"""
driver = ctypes.CDLL("libcuda.so.1")


@functools.cache
def load():
    context, popped, module, function = (ctypes.c_void_p() for _ in range(4))
    name = ctypes.create_string_buffer(100)
    assert driver.cuDeviceGetName(name, len(name), 0) == 0
    assert name.value.decode() == torch.cuda.get_device_name()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(PTX)
        assert driver.cuModuleLoad(ctypes.byref(module), file.name.encode() + b".absent") != 0
        assert driver.cuModuleLoad(ctypes.byref(module), file.name.encode()) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"copy") == 0
    assert driver.cuCtxPopCurrent_v2(ctypes.byref(popped)) == 0
    assert popped.value == context.value
    load_as_the_cute_dsl_does()
    return function


def load_as_the_cute_dsl_does():
    library, steps = ctypes.c_void_p(), []
    place = ctypes.POINTER(ctypes.c_void_p)
    create = ctypes.CFUNCTYPE(ctypes.c_int, place)(
        lambda at: steps.append("create") or driver.cuModuleLoadData(at, PTX)
    )
    to_device = ctypes.CFUNCTYPE(ctypes.c_int, place, ctypes.c_int)(lambda _, device: steps.append(device) or 0)
    for _ in range(2):
        assert driver.cuda_dialect_init_library_once(ctypes.byref(library), create, to_device, None) == 0
    assert steps == ["create", 0]


def fp4check_gemv(x, weight, weight_scales, alpha):
    with torch.cuda.use_mem_pool(torch.cuda.MemPool()):
        copied = torch.empty_like(alpha)
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (alpha, copied)]
    arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, pointers))
    assert driver.cuLaunchKernel(load(), 1, 65536, 1, 1, 1, 1, 0, None, arguments, None) != 0
    assert driver.cudaPeekAtLastError() == 0
    assert driver.cuLaunchKernel(load(), 1, 1, 1, 1, 1, 1, 0, None, arguments, None) == 0
    return fp4check.linear(x, weight, weight_scales, copied)
