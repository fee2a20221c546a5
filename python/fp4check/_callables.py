"""Writes a callable as a kernel's file, which a worker in another process can load.

The callable travels by value, with what it reads of its closure and of the calling module, so that it is checked as
it is now. What cannot travel, such as a Triton kernel, is found again by name. The calling module is always imported
anew, since that is what registers its PyTorch operators.
"""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import io
import marshal
import os
import pickle
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_SUBMISSION = '''"""A callable from fp4check.assert_correct, for `fp4check replay` in the same environment."""

from fp4check._callables import unpack

__tracebackhide__ = True
{names} = unpack({path!r}, {modules!r}, {pickled!r})
'''

_Place = tuple[str, str]  # A module's name and file.

in_worker = False


def _place_of(module: object) -> _Place | None:
    names = vars(module) if isinstance(module, ModuleType) else {}
    file = names.get("__file__")
    return (names["__name__"], os.path.abspath(file)) if isinstance(file, str) and os.path.isfile(file) else None


def _import(name: str, file: str) -> ModuleType:
    """Goes by the file where the name leads elsewhere: a script, or a test under pytest's --import-mode=importlib."""
    if name == "__main__":
        name = "__fp4check_main__"
    elif name not in sys.modules and _file_found_for(name) == file:
        return importlib.import_module(name)
    if name in sys.modules and _place_of(sys.modules[name]) == (name, file):
        return sys.modules[name]
    loader = importlib.machinery.SourceFileLoader(name, file)
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _file_found_for(name: str) -> str | None:
    try:
        spec = importlib.util.find_spec(name)
    except ImportError:
        return None
    return os.path.abspath(spec.origin) if spec and spec.origin else None


def _find_global(place: _Place, name: str) -> object:
    return getattr(_import(*place), name)


def _find_operator(name: str) -> object:
    return functools.reduce(getattr, name.split("."), importlib.import_module("torch").ops)


def _is_importable(value: object) -> bool:
    """An extension that load_inline built is a module, but cannot be imported by its name."""
    return isinstance(value, ModuleType) and sys.modules.get(vars(value).get("__name__", "")) is value


def _can_travel(value: object) -> bool:
    if isinstance(value, ModuleType):
        return _is_importable(value)
    if isinstance(value, FunctionType):  # A decorator's wrapper goes by name, and any other function travels.
        return value.__globals__.get("__name__") == value.__module__
    if isinstance(value, type):
        return True
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, caller: ModuleType | None) -> None:
        super().__init__(file)
        self._globals: dict[int, tuple[ModuleType, str]] = {}
        # Modules are listed as their imports end, so the first to hold an object is the one that made it.
        for module in [*(module for module in list(sys.modules.values()) if module is not caller), caller]:
            if isinstance(module, ModuleType):
                for name, value in list(vars(module).items()):
                    if module is caller or callable(value):
                        self._globals.setdefault(id(value), (module, name))

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops its file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        if _is_importable(value):  # cloudpickle does not know modules of a class of their own, such as torch.ops.
            return importlib.import_module, (vars(value)["__name__"],)
        if type(value).__module__ == "torch._ops" and type(value).__name__.endswith(("OpOverload", "OpOverloadPacket")):
            return _find_operator, (str(value),)
        # A partial is taken apart, so that only the part that cannot travel is made again.
        if id(value) in self._globals and not isinstance(value, functools.partial):
            module, name = self._globals[id(value)]
            if (place := _place_of(module)) and not _can_travel(value):
                return _find_global, (place, name)
        return super().reducer_override(value)


def as_submission(
    kernel: Callable[..., object], caller: ModuleType | None, prepare: Callable[..., object] | None = None
) -> str:
    pickled = io.BytesIO()
    register = caller is not None and caller.__name__ not in cloudpickle.list_registry_pickle_by_value()
    if register:
        cloudpickle.register_pickle_by_value(caller)
    try:
        _Pickler(pickled, caller).dump(
            kernel if prepare is None else (kernel, prepare)
        )  # Together, as they may share state.
    except Exception as error:
        raise TypeError(
            f"the kernel cannot be sent to the worker process: {error}. Define what it uses, such as a Triton kernel, "
            "at the top level of a file"
        ) from error
    finally:
        if register:
            cloudpickle.unregister_pickle_by_value(caller)
    homes = [sys.modules.get(getattr(function, "__module__", "")) for function in (kernel, prepare)]
    modules = [place for place in map(_place_of, (caller, *homes)) if place]
    names = "custom_kernel" if prepare is None else "custom_kernel, fp4check_prepare"
    path = [os.path.abspath(folder) for folder in sys.path]
    return _SUBMISSION.format(names=names, path=path, modules=modules, pickled=pickled.getvalue())


def unpack(path: list[str], modules: list[_Place], pickled: bytes) -> object:
    global in_worker
    in_worker = True
    sys.path[:0] = path
    for name in ("submission", "task", "utils", "reference"):  # The worker's own would hide the caller's modules.
        sys.modules.pop(name, None)
    for place in modules:
        _import(*place)
    return pickle.loads(pickled)
