"""Makes a submission's PyTorch extensions and Triton kernels build for the device at hand.

The compiling and lowering is done by the nvcc stand-in. This module only points PyTorch and Triton at it. It imports
neither of them: importing torch.utils.cpp_extension starts the CUDA driver, after which a process cannot fork.
"""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from fp4check._adapter import _extensions
from fp4check._adapter._emulator import Emulator
from fp4check._adapter._imports import patch_on_import
from fp4check._adapter._stand_in import LOG_NAME, LOG_VARIABLE, BuildError, BuildSettings, run_stand_in


def install(
    *,
    support_dir: Path,
    cache_dir: Path,
    run_dir: Path,
    triton_dir: Path,
    gpu_architecture: int,
    emulator: Emulator | None,
    include_dirs: Sequence[str],
    flags: Sequence[str],
    building: Callable[[], AbstractContextManager[None]],
) -> BuildSettings:
    """Call once, before the submission is imported. `run_dir` and `triton_dir` are entries of the cache."""
    settings = BuildSettings(
        stand_in=support_dir.absolute() / "nvcc-lowering",
        cache_dir=cache_dir,
        run_dir=run_dir,
        triton_dir=triton_dir,
        include_dirs=[os.path.abspath(folder) for folder in include_dirs] + _cutlass_include_dirs(),
        flags=_extensions.with_absolute_paths(flags),
        building=building,
        emulated_chip=emulator.chip if emulator else None,
    )
    major, minor = divmod(emulator.architecture if emulator else gpu_architecture or 100, 10)
    os.environ.update(
        {
            "PYTORCH_NVCC": _extensions.for_ninja(str(settings.stand_in)),
            "TORCH_EXTENSIONS_DIR": str(run_dir / "torch"),
            "TORCH_CUDA_ARCH_LIST": f"{major}.{minor}{'a' if major >= 9 else ''}",
            "TRITON_CACHE_DIR": str(triton_dir / "triton"),
            "FP4CHECK_GPU_ARCH": str(gpu_architecture),
            LOG_VARIABLE: str(run_dir / LOG_NAME),
            # pip puts ninja beside the interpreter, and a virtual environment need not be activated.
            "PATH": os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)]),
        }
    )
    if emulator:
        os.environ["PYTORCH_NVCC"] += f" --only-ptx {emulator.chip}"
        os.environ["TRITON_LIBCUDA_PATH"] = str(emulator.folder)
    patch_on_import(
        {
            "torch.utils.cpp_extension": functools.partial(_extensions.patch_torch, settings),
            "triton": functools.partial(_patch_triton, settings),
        }
    )
    return settings


def lowered_instructions(settings: BuildSettings) -> list[str]:
    """The instructions that were rewritten in this submission's builds, cached ones included. Sorted."""
    logs = (folder / LOG_NAME for folder in (settings.run_dir, settings.triton_dir))
    return sorted({name for log in logs if log.exists() for name in log.read_text().split()})


def _cutlass_include_dirs() -> list[str]:
    spec = importlib.util.find_spec("cutlass_library")  # A package of the nvidia-cutlass distribution.
    packages = spec.submodule_search_locations or [] if spec else []
    folders = (Path(package, "source", part) for package in packages for part in ("include", "tools/util/include"))
    return [str(folder) for folder in folders if folder.is_dir()]


def _patch_triton(settings: BuildSettings, triton: Any) -> None:
    backend = importlib.import_module("triton.backends.nvidia.compiler").CUDABackend
    launchers: Any = importlib.import_module("triton.runtime.build")
    errors = triton.runtime.errors
    refusals = (errors.OutOfResources, triton.compiler.errors.CompileTimeAssertionFailure)
    make_cubin = backend.make_cubin

    # The autotuner skips a configuration that ptxas refuses. When nothing catches the error, it is a failed build.
    assembly_error = type("AssemblyError", (BuildError, errors.PTXASError), {})

    def make_lowered_cubin(self: Any, ptx: str, *args: Any, **kwargs: Any) -> Any:
        if settings.emulated_chip:
            return ptx.encode()  # The emulator's driver takes this in place of machine code.
        with tempfile.TemporaryDirectory(dir=settings.run_dir) as folder:
            path = Path(folder, "kernel.ptx")
            path.write_text(ptx)
            run_stand_in(settings, "--lower-ptx", str(path), str(path), log_dir=settings.triton_dir)
            return make_cubin(self, path.read_text(), *args, **kwargs)

    def as_build(function: Callable[..., Any], describe: Callable[[Any, str], str]) -> Callable[..., Any]:
        @functools.wraps(function)
        def build(*args: Any, **kwargs: Any) -> Any:
            with settings.building():
                try:
                    return function(*args, **kwargs)
                except (BuildError, *refusals):
                    raise
                except errors.PTXASError as error:
                    raise assembly_error(error.error_message) from error
                except Exception as error:
                    source = args[0] if args else kwargs.get("src")
                    raise BuildError(describe(source, _innermost_message(error))) from error

        return build

    backend.make_cubin = make_lowered_cubin
    triton.compile = triton.compiler.compile = triton.compiler.compiler.compile = as_build(
        triton.compile, _describe_failure
    )
    launchers._build = as_build(launchers._build, "Triton's module {} did not build: {}".format)


def _describe_failure(source: Any, message: str) -> str:
    """Where one of Triton's passes fails, its message names neither the kernel nor the variant."""
    if not hasattr(source, "fn"):
        return f"the Triton kernel {source} did not build: {message}"
    code = source.fn.fn.__code__
    constants = ", ".join(f"{source.fn.arg_names[path[0]]}={value}" for path, value in source.constants.items())
    return (
        f"the Triton kernel {source.name} at {Path(code.co_filename).name}:{code.co_firstlineno} did not build: "
        f"{message}\n-v shows what Triton printed. Its constants were: {constants or 'none'}"
    )


def _innermost_message(error: BaseException) -> str:
    """Triton wraps an error once for each call between the kernel and the faulty line."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip() or type(error).__name__
