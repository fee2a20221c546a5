"""Makes a submission's PyTorch extensions and Triton kernels build for the device at hand.

The compiling and lowering is done by the nvcc stand-in. This module only points PyTorch and Triton at it. It imports
neither of them: importing torch.utils.cpp_extension starts the CUDA driver, after which a process cannot fork.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

_LOG_VARIABLE = "FP4CHECK_LOWERING_LOG"
_BUILD_VARIABLES = ("TORCH_CUDA_ARCH_LIST", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_FLAGS_WITH_A_VALUE = ("-D", "-U", "-I", "-isystem", "-include")
_FLAGS_OF_BOTH_COMPILERS = (*_FLAGS_WITH_A_VALUE, "-O", "-std=")


class BuildError(Exception):
    """A kernel did not build. The message is the compiler's first error, or names what cannot be lowered."""


@dataclass
class _Settings:
    stand_in: Path
    root: Path
    include_dirs: list[str]
    flags: list[str]
    building: Callable[[], AbstractContextManager[None]]
    extensions: dict[str, Any] = field(default_factory=dict)  # Those that this process has loaded, by key.


def install(
    *,
    support_dir: Path,
    build_dir: Path,
    gpu_architecture: int,
    include_dirs: Sequence[str],
    flags: Sequence[str],
    building: Callable[[], AbstractContextManager[None]],
) -> None:
    """Call once, before the submission is imported. Every compilation then runs inside `with building():`."""
    root = build_dir.absolute() / f"sm_{gpu_architecture}-{(support_dir / 'lowering-version').read_text().strip()}"
    root.mkdir(parents=True, exist_ok=True)
    settings = _Settings(
        stand_in=support_dir.absolute() / "nvcc-lowering",
        root=root,
        include_dirs=[os.path.abspath(folder) for folder in include_dirs] + _cutlass_include_dirs(),
        flags=list(flags),
        building=building,
    )
    major, minor = divmod(gpu_architecture or 100, 10)
    os.environ.update(
        {
            "PYTORCH_NVCC": _for_ninja(str(settings.stand_in)),
            "TORCH_EXTENSIONS_DIR": str(root / "torch"),
            "TORCH_CUDA_ARCH_LIST": f"{major}.{minor}{'a' if major >= 9 else ''}",
            "TRITON_CACHE_DIR": str(root / "triton"),
            "FP4CHECK_GPU_ARCH": str(gpu_architecture),
            _LOG_VARIABLE: str(root / "lowered"),
            # pip puts ninja beside the interpreter, and a virtual environment need not be activated.
            "PATH": os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)]),
        }
    )
    _PatchOnImport(
        {
            "torch.utils.cpp_extension": functools.partial(_patch_torch, settings),
            "triton": functools.partial(_patch_triton, settings),
        }
    ).activate()


def lowered_instructions() -> list[str]:
    """The instructions that were rewritten in this submission's builds, cached ones included. Sorted."""
    try:
        return sorted(set(Path(os.environ[_LOG_VARIABLE]).read_text().split()))
    except (KeyError, FileNotFoundError):
        return []


class _PatchOnImport(importlib.abc.MetaPathFinder):
    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def activate(self) -> None:
        for name in self._patches.keys() & sys.modules.keys():
            self._patches.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname not in self._patches:
            return None
        specs = (finder.find_spec(fullname, path, target) for finder in sys.meta_path if finder is not self)
        spec = next((spec for spec in specs if spec is not None), None)
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                if module.__name__ in self._patches:
                    self._patches.pop(module.__name__)(module)

            loader.exec_module = execute_and_patch
        return spec


def _cutlass_include_dirs() -> list[str]:
    spec = importlib.util.find_spec("cutlass_library")  # A package of the nvidia-cutlass distribution.
    packages = spec.submodule_search_locations or [] if spec else []
    folders = (Path(package, "source", part) for package in packages for part in ("include", "tools/util/include"))
    return [str(folder) for folder in folders if folder.is_dir()]


def _for_ninja(word: str) -> str:
    """PyTorch pastes words into a ninja file, whose commands go to a shell."""
    return shlex.quote(word).replace("$", "$$")


def _run_stand_in(settings: _Settings, *words: str, cwd: str | None = None) -> str:
    command = [str(settings.stand_in), *words]
    result = subprocess.run(command, cwd=cwd, env={**os.environ, "LC_ALL": "C"}, capture_output=True, check=False)
    if result.returncode != 0:
        message = result.stderr.decode(errors="replace").strip().removeprefix("nvcc-lowering: error: ")
        raise BuildError(message or f"the build ended with status {result.returncode}")
    return os.fsdecode(result.stdout)


def _patch_torch(settings: _Settings, cpp_extension: Any) -> None:
    def run_ninja(build_directory: str, *_args: object, **_kwargs: object) -> None:
        jobs = os.environ.get("MAX_JOBS", "")
        # The dependency files are kept because ninja's own reading of them splits a path at a quote.
        ninja = ["ninja", "-d", "keepdepfile", *(["-j", jobs] if jobs.isdigit() else [])]
        _run_stand_in(settings, "--first-error", *ninja, cwd=build_directory)

    def cached(load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def load_cached(*args: Any, **kwargs: Any) -> Any:
            arguments = dict(inspect.signature(load).bind(*args, **kwargs).arguments)
            return _load_extension(settings, cpp_extension, load, arguments)

        return load_cached

    cpp_extension._run_ninja_build = run_ninja
    cpp_extension.load = cached(cpp_extension.load)
    cpp_extension.load_inline = cached(cpp_extension.load_inline)


def _load_extension(
    settings: _Settings, cpp_extension: Any, load: Callable[..., Any], arguments: dict[str, Any]
) -> Any:
    arguments.pop("verbose", None)
    own_folder = arguments.pop("build_directory", None)
    torch = sys.modules["torch"]
    versions = [sys.implementation.cache_tag, torch.__version__.partition("+")[0], torch.version.cuda]
    identity = [arguments, versions, settings.flags, [os.environ.get(name) for name in _BUILD_VARIABLES]]
    key = hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()[:24]
    if key in settings.extensions:
        return settings.extensions[key]

    folder = settings.root / "torch" / key
    extension = _import_built(folder, arguments)
    if extension is None:
        folder.parent.mkdir(exist_ok=True)
        # The system releases this lock when its holder dies. PyTorch's own is a file that stays, inside `folder`.
        with settings.building(), open(folder.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            extension = _import_built(folder, arguments)
            if extension is None:
                try:
                    extension = _build(settings, load, folder, _with_user_options(settings, arguments, own_folder))
                except Exception as error:
                    # PyTorch would take a second try with the same arguments for a finished build.
                    cpp_extension.JIT_EXTENSION_VERSIONER.entries.pop(arguments["name"], None)
                    raise BuildError(f"extension {arguments['name']} did not build: {error}") from error
    settings.extensions[key] = extension
    return extension


def _with_user_options(settings: _Settings, arguments: dict[str, Any], own_folder: str | None) -> dict[str, Any]:
    # Lists are copied because PyTorch inserts into them, which would change the key of a second call.
    result = {name: list(value) if isinstance(value, list) else value for name, value in arguments.items()}

    def extend(name: str, words: Sequence[str]) -> None:
        result[name] = [*(result.get(name) or []), *words]

    flags = settings.flags
    host_flags = flags
    if arguments.get("cuda_sources") or any(str(source).endswith(".cu") for source in _source_files(arguments)):
        host_flags = [
            flag
            for previous, flag in zip(["", *flags], flags, strict=False)
            if previous in _FLAGS_WITH_A_VALUE or (flag.startswith(_FLAGS_OF_BOTH_COMPILERS) and previous[:2] != "-X")
        ]
    folders = [*settings.include_dirs, *([str(own_folder)] if own_folder else [])]
    extend("extra_cflags", [_for_ninja(flag) for flag in host_flags])
    extend("extra_cuda_cflags", [_for_ninja(flag) for flag in flags])
    extend("extra_include_paths", [folder.replace("$", "$$") for folder in folders])  # PyTorch quotes these itself.
    return result


def _source_files(arguments: dict[str, Any]) -> list[Any]:
    sources = arguments.get("sources", [])
    return [sources] if isinstance(sources, str) else list(sources)


def _build(settings: _Settings, load: Callable[..., Any], folder: Path, arguments: dict[str, Any]) -> Any:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    extension = load(**arguments, build_directory=str(folder))
    library = Path(extension if isinstance(extension, str) else extension.__file__)
    record = {"library": library.name, "inputs": {path: _file_hash(path) for path in _users_inputs(settings, folder)}}
    (folder / "record.partial").write_text(json.dumps(record))
    (folder / "record.partial").replace(folder / "record.json")
    for leftover in [*folder.glob("*.o"), *folder.glob("*.o.d")]:
        leftover.unlink()
    return extension


def _users_inputs(settings: _Settings, folder: Path) -> set[str]:
    """The files that the build read, but for those of the compilers and of installed packages."""
    listing = _run_stand_in(settings, "--inputs", *map(str, folder.glob("*.o.d")))
    paths = {os.path.realpath(folder / line) for line in listing.splitlines()}
    cpp_extension = sys.modules["torch.utils.cpp_extension"]
    installed = ["/usr/include", "/usr/lib", folder, cpp_extension.CUDA_HOME, *cpp_extension.include_paths()]
    installed += [Path(prefix, part) for prefix in (sys.prefix, sys.base_prefix) for part in ("include", "lib")]
    prefixes = tuple(os.path.realpath(str(path)) + os.sep for path in [*installed, *_cutlass_include_dirs()] if path)
    return {path for path in paths if not path.startswith(prefixes)}


def _file_hash(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "missing"


def _import_built(folder: Path, arguments: dict[str, Any]) -> Any:
    """What PyTorch's loader would return, with no compiler run. None when the folder holds no current build."""
    try:
        record = json.loads((folder / "record.json").read_text())
        library = folder / record["library"]
        if not library.is_file() or any(_file_hash(path) != digest for path, digest in record["inputs"].items()):
            return None
        if arguments.get("is_standalone"):
            return str(library)
        if not arguments.get("is_python_module", True):
            sys.modules["torch"].ops.load_library(str(library))
            return str(library)
        # pybind11 gives back the earlier module of the same full name, and two extensions may share a name.
        loader = importlib.machinery.ExtensionFileLoader(f"extension_{folder.name}.{library.stem}", str(library))
        module = importlib.util.module_from_spec(
            importlib.machinery.ModuleSpec(loader.name, loader, origin=loader.path)
        )
        loader.exec_module(module)
    except (OSError, ValueError, KeyError, ImportError):  # Damaged, or built against another system's libraries.
        return None
    return module


def _patch_triton(settings: _Settings, triton: Any) -> None:
    backend = importlib.import_module("triton.backends.nvidia.compiler").CUDABackend
    launchers: Any = importlib.import_module("triton.runtime.build")
    errors = triton.runtime.errors
    refusals = (errors.OutOfResources, triton.compiler.errors.CompileTimeAssertionFailure)
    make_cubin = backend.make_cubin

    # The autotuner skips a configuration that ptxas refuses. When nothing catches the error, it is a failed build.
    assembly_error = type("AssemblyError", (BuildError, errors.PTXASError), {})

    def make_lowered_cubin(self: Any, ptx: str, *args: Any, **kwargs: Any) -> Any:
        with tempfile.TemporaryDirectory(dir=settings.root) as folder:
            path = Path(folder, "kernel.ptx")
            path.write_text(ptx)
            _run_stand_in(settings, "--lower-ptx", str(path), str(path))
            return make_cubin(self, path.read_text(), *args, **kwargs)

    def as_build(function: Callable[..., Any]) -> Callable[..., Any]:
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
                    raise BuildError(f"a Triton kernel did not build: {_innermost_message(error)}") from error

        return build

    backend.make_cubin = make_lowered_cubin
    triton.compile = triton.compiler.compile = triton.compiler.compiler.compile = as_build(triton.compile)
    launchers._build = as_build(launchers._build)


def _innermost_message(error: BaseException) -> str:
    """Triton wraps an error once for each call between the kernel and the faulty line."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip() or type(error).__name__
