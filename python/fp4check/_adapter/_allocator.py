"""Makes PyTorch give each tensor on the emulated GPU an allocation of its own, which is freed in stream order."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from fp4check._adapter._imports import patch_on_import

# How PyTorch words what this allocator lacks. The kernel did not choose it, so that is no fault of the kernel's.
LACK = "cudaMallocAsync does not"


class _Pool:
    """A pool only decides which memory is used again, and here none is."""

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        pass


def install() -> None:
    """Call it before PyTorch is imported."""
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = os.environ["PYTORCH_ALLOC_CONF"] = "backend:cudaMallocAsync"
    patch_on_import({"torch": _ignore_pools})


def _ignore_pools(torch: Any) -> None:
    for module in (torch.cuda, torch.cuda.memory):
        module.MemPool = _Pool
        module.use_mem_pool = lambda *_args, **_kwargs: contextlib.nullcontext()
