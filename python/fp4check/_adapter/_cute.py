"""Makes the CuTe DSL, if a kernel imports it, hand PTX to the emulator in place of machine code to the driver."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from fp4check._adapter._emulator import Emulator
from fp4check._adapter._imports import patch_on_import

_FATBIN_MAGIC = bytes.fromhex("50ed55ba")


def install(emulator: Emulator, run_dir: Path, building: Callable[[], AbstractContextManager[None]]) -> None:
    dumps = run_dir / "cute"
    dumps.mkdir(exist_ok=True)
    settings = {"ARCH": f"sm_{emulator.chip}", "KEEP": "ptx", "DUMP_DIR": str(dumps), "LINEINFO": "1"}
    # What it would cache is no use on a GPU.
    settings |= {"CACHE_DIR": str(dumps), "DISABLE_FILE_CACHING": "1"}
    os.environ.update({f"CUTE_DSL_{name}": value for name, value in settings.items()})
    patch_on_import(
        {
            "cutlass.base_dsl.compiler": functools.partial(_patch_compiler, dumps, building),
            "cutlass.base_dsl.dsl": functools.partial(_patch_libraries, emulator),
            "cuda.bindings.runtime": functools.partial(_patch_bindings, emulator),
            "cutlass.utils.hardware_info": _patch_hardware_info,
        }
    )


def _patch_libraries(emulator: Emulator, module: Any) -> None:
    """Its host code takes each function from the first library that has it."""
    own = module.BaseDSL.get_shared_libs
    module.BaseDSL.get_shared_libs = lambda *args: [str(emulator.folder / "libcuda.so.1"), *own(*args)]


def _patch_hardware_info(module: Any) -> None:
    """It would load machine code to ask how many blocks fit that take all shared memory, and that is one an SM."""

    def most_clusters(info: Any, cluster_size: int, stream: object = None) -> int:
        return int(info.get_device_multiprocessor_count()) // cluster_size

    module.HardwareInfo.get_max_active_clusters = most_clusters


def _patch_bindings(emulator: Emulator, runtime: Any) -> None:
    """NVIDIA's Python bindings hold a CUDA runtime of their own. These are the functions of it that the DSL calls."""
    library = ctypes.CDLL(str(emulator.folder / "libcuda.so.1"))

    def call(name: str, gives_number: bool, *args: Any) -> tuple[Any, ...]:
        number = ctypes.c_int()
        words = [ctypes.byref(number)] * gives_number + [ctypes.c_void_p(int(arg)) for arg in args]
        status = runtime.cudaError_t(getattr(library, name)(*words))
        return (status, number.value) if gives_number else (status,)

    for name in ("cudaGetDeviceCount", "cudaGetDevice", "cudaDeviceGetAttribute", "cudaRuntimeGetVersion"):
        setattr(runtime, name, functools.partial(call, name, True))
    for name in ("cudaSetDevice", "cudaDeviceSynchronize", "cudaStreamSynchronize", "cudaLibraryUnload"):
        setattr(runtime, name, functools.partial(call, name, False))


def _patch_compiler(dumps: Path, building: Callable[[], AbstractContextManager[None]], module: Any) -> None:
    compile_module = module.Compiler.compile

    @functools.wraps(compile_module)
    def compile_to_ptx(compiler: Any, ir_module: Any, *args: Any, **kwargs: Any) -> Any:
        for earlier in dumps.glob("*.ptx"):
            earlier.unlink()
        with building():
            compiled = compile_module(compiler, ir_module, *args, **kwargs)
        _put_ptx_into(compiled or ir_module, list(dumps.glob("*.ptx")))
        return compiled

    module.Compiler.compile = compile_to_ptx


def _put_ptx_into(ir_module: Any, files: list[Path]) -> None:
    """Machine code that stays is refused, by its name, when it is loaded."""
    ir = sys.modules["cutlass._mlir.ir"]
    constants = [op for op in ir_module.body.operations if "global_type" in op.attributes and "value" in op.attributes]
    binaries = [op for op in constants if getattr(op.attributes["value"], "value_bytes", b"").startswith(_FATBIN_MAGIC)]
    if len(binaries) != 1 or len(files) != 1:
        return
    ptx = files[0].read_bytes().rstrip(b"\0") + b"\0"
    with ir_module.context:
        binaries[0].attributes["value"] = ir.StringAttr.get(ptx)
        binaries[0].attributes["global_type"] = ir.TypeAttr.get(ir.Type.parse(f"!llvm.array<{len(ptx)} x i8>"))
