"""Changes how the worker imports modules."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import os
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any


def ignore_users_bytecode() -> None:
    """Python trusts a .pyc while its source keeps its size and its second of modification, which an edit may do."""
    standard_library = sysconfig.get_path("stdlib") + os.sep
    loader: Any = importlib.machinery.SourceFileLoader
    path_stats = loader.path_stats

    def installed_path_stats(self: Any, path: str) -> Any:
        if not (path.startswith(standard_library) or "/site-packages/" in path or "/dist-packages/" in path):
            raise OSError  # The documented way to make a loader read the source.
        return path_stats(self, path)

    loader.path_stats = installed_path_stats
    sys.dont_write_bytecode = True  # The submission's folder is not ours to write in.


def patch_on_import(patches: Mapping[str, Callable[[Any], None]]) -> None:
    """Calls each function on the module of that name, as soon as something else has imported it."""
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
    sys.meta_path.insert(0, _Patcher({name: patch for name, patch in patches.items() if name not in sys.modules}))


class _Patcher(importlib.abc.MetaPathFinder):
    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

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
