"""Sends PyTorch's `load` and `load_inline` through the build cache.

PyTorch writes the sources and the ninja file anew in each run. Those name the job, and the cache decides the rest.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fp4check._adapter._stand_in import BuildError, BuildSettings, run_stand_in

_FLAGS_WITH_A_VALUE = ("-D", "-U", "-I", "-isystem", "-include")
_FLAGS_OF_BOTH_COMPILERS = (*_FLAGS_WITH_A_VALUE, "-O", "-std=")
_FLAGS_WITH_A_PATH = ("-I", "-isystem", "-include", "@", "--options-file=", "--options-file", "-optf=", "-optf")


def for_ninja(word: str) -> str:
    """PyTorch pastes words into a ninja file, whose commands go to a shell."""
    return shlex.quote(word).replace("$", "$$")


def with_absolute_paths(flags: Sequence[str]) -> list[str]:
    """ninja runs in a folder of its own, and the user's flags are meant from the working one."""
    result = []
    for previous, flag in zip(["", *flags], flags, strict=False):
        name = "" if previous in _FLAGS_WITH_A_PATH else next(filter(flag.startswith, _FLAGS_WITH_A_PATH), flag)
        path = flag.removeprefix(name)
        result.append(name + os.path.abspath(path) if os.path.exists(path) else flag)
    return result


def patch_torch(settings: BuildSettings, cpp_extension: Any) -> None:
    loaded: dict[str, Any] = {}

    def cached(load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def load_cached(*args: Any, **kwargs: Any) -> Any:
            arguments = _with_user_options(settings, inspect.signature(load).bind(*args, **kwargs).arguments)
            sources = [Path(source).read_bytes() for source in _source_files(arguments)]
            key = _digest([arguments, sources, os.getcwd(), os.environ.get("TORCH_CUDA_ARCH_LIST")])
            if key not in loaded:
                loaded[key] = _load_once_a_run(settings, load, arguments, settings.run_dir / key)
            return loaded[key]

        return load_cached

    cpp_extension._run_ninja_build = lambda build_directory, *_args, **_kwargs: _run_ninja(settings, build_directory)
    cpp_extension.load = cached(cpp_extension.load)
    cpp_extension.load_inline = cached(cpp_extension.load_inline)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def _source_files(arguments: dict[str, Any]) -> list[Any]:
    sources = arguments.get("sources", [])
    return [sources] if isinstance(sources, str) else list(sources)


def _with_user_options(settings: BuildSettings, arguments: dict[str, Any]) -> dict[str, Any]:
    # Lists are copied because PyTorch inserts into them, which would change the key of a second call.
    result = {name: list(value) if isinstance(value, list) else value for name, value in arguments.items()}
    result.pop("verbose", None)
    own_folder = result.pop("build_directory", None)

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
    extend("extra_cflags", [for_ninja(flag) for flag in host_flags])
    extend("extra_cuda_cflags", [for_ninja(flag) for flag in flags])
    if settings.emulated_chip:
        own_flags = result["extra_cuda_cflags"]
        has_lines = {"-lineinfo", "--generate-line-info", "-G"} & set(own_flags)
        extend("extra_cuda_cflags", ["--no-compress", *([] if has_lines else ["-lineinfo"])])
        # For -lcuda. What is loaded under that name is the emulator.
        if home := sys.modules["torch.utils.cpp_extension"].CUDA_HOME:
            extend("extra_ldflags", [for_ninja(f"-L{home}/lib64/stubs")])
    extend("extra_include_paths", [folder.replace("$", "$$") for folder in folders])  # PyTorch quotes these itself.
    return result


def _load_once_a_run(settings: BuildSettings, load: Callable[..., Any], arguments: dict[str, Any], folder: Path) -> Any:
    """The worker that follows a crash imports the submission again, and must get the same code at little cost."""
    finished = folder.with_suffix(".library")
    # The system releases this lock when its holder dies. PyTorch's own is a file that stays, inside `folder`.
    with settings.building(), open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if finished.is_symlink():
            return _import_built(finished.readlink(), arguments)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            extension = load(**arguments, build_directory=str(folder))
        except Exception as error:
            # PyTorch would take a second try with the same arguments for a finished build.
            sys.modules["torch.utils.cpp_extension"].JIT_EXTENSION_VERSIONER.entries.pop(arguments["name"], None)
            raise BuildError(f"extension {arguments['name']} did not build: {error}") from error
        finished.symlink_to(extension if isinstance(extension, str) else extension.__file__)
        return extension


def _run_ninja(settings: BuildSettings, folder: str) -> None:
    texts = {file.name: os.fsdecode(file.read_bytes()) for file in Path(folder).iterdir() if file.is_file()}
    rules = texts["build.ninja"] = texts["build.ninja"].replace(folder.replace(" ", "$ "), "")
    product = os.path.join(folder, rules.rpartition("\ndefault ")[2].strip())
    language = "cuda" if "\nrule cuda_compile" in rules else "c++"
    jobs = os.environ.get("MAX_JOBS", "")
    ninja = ["ninja", *(["-j", jobs] if jobs.isdigit() else [])]
    run_stand_in(
        settings, "--extension", language, _digest(texts), product, *ninja, log_dir=settings.run_dir, cwd=folder
    )


def _import_built(library: Path, arguments: dict[str, Any]) -> Any:
    """What PyTorch's loader would return."""
    if arguments.get("is_standalone"):
        return str(library)
    if not arguments.get("is_python_module", True):
        sys.modules["torch"].ops.load_library(str(library))
        return str(library)
    # pybind11 gives back the earlier module of the same full name, and two extensions may share a name.
    loader = importlib.machinery.ExtensionFileLoader(f"extension_{library.parent.name}.{library.stem}", str(library))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(loader.name, loader, origin=loader.path))
    loader.exec_module(module)
    return module
