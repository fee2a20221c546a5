"""Runs an unchanged contest submission inside a worker."""

from __future__ import annotations

import argparse
import contextlib
import importlib.machinery
import importlib.util
import re
import resource
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fp4check._imports import ignore_users_bytecode
from fp4check._stand_in import BuildError, BuildSettings
from fp4check._tracebacks import summary, users_traceback
from fp4check._worker import Arguments, Extras, Status, Worker

try:
    import torch

    from fp4check import _contest_modules, _tensors, _toolchain
except ImportError as error:
    _missing: ImportError | None = error
else:
    _missing = None


_BLACKWELL = 100


def _build_error_in(error: BaseException | None) -> BaseException | None:
    while error is not None and not isinstance(error, BuildError):
        error = error.__cause__ or error.__context__
    return error


def _met_a_memory_limit(error: BaseException) -> bool:
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    words = r"Cannot allocate memory|out of memory|bad_alloc|can't start new thread"
    is_denial = isinstance(error, MemoryError) or re.search(words, str(error)) is not None
    return is_denial and any(limit != resource.RLIM_INFINITY for limit in limits)


def _blames_the_machine(error: BaseException, architecture: int) -> bool:
    """A missing package, a ulimit, or a library call that needs Blackwell, says nothing about the kernel."""
    needs_blackwell = re.search(
        r"no kernel image|CUBLAS_STATUS_NOT_SUPPORTED|compute capability|sm_?1\d\d", str(error), re.I
    )
    lacks_blackwell = architecture < _BLACKWELL and needs_blackwell is not None
    return isinstance(error, ImportError) or lacks_blackwell or _met_a_memory_limit(error)


def _on_stream(stream: int) -> contextlib.AbstractContextManager[None]:
    if stream == 0:
        return contextlib.nullcontext()
    return torch.cuda.stream(torch.cuda.ExternalStream(stream))  # type: ignore[no-untyped-call]


class Submission:
    def __init__(self, options: argparse.Namespace, worker: Worker) -> None:
        self._options = options
        self._worker = worker
        self._file: Path = options.submission
        self._kernel: Callable[[tuple[torch.Tensor, ...]], Any]
        self._build_settings: BuildSettings

    def prepare(self) -> None:
        """Does once, before any fork, all that needs no CUDA context."""
        options = self._options
        _contest_modules.install(self._file.parent)
        self._build_settings = _toolchain.install(
            support_dir=options.support_dir,
            cache_dir=options.cache_dir,
            run_dir=options.run_dir,
            triton_dir=options.triton_dir,
            gpu_architecture=options.architecture,
            include_dirs=options.include,
            flags=options.flag,
            building=self._building,
        )
        sys.path.insert(0, str(self._file.parent))
        sys.argv = [str(self._file)]
        ignore_users_bytecode()

    @contextlib.contextmanager
    def _building(self) -> Iterator[None]:
        with self._worker.building():
            yield
        self._note_lowered()

    def _note_lowered(self) -> None:
        for instruction in _toolchain.lowered_instructions(self._build_settings):
            self._worker.note_lowered(instruction)

    def load(self) -> Status:
        if _missing is not None:
            reason = f"a .py kernel needs PyTorch 2.8 or later, and {sys.executable} cannot import it ({_missing})"
            return self._worker.fail(Status.CANNOT_RUN, f"{reason}. Install it, or set FP4CHECK_PYTHON")
        loader = importlib.machinery.SourceFileLoader("submission", str(self._file))
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(loader.name, loader))
        module.__file__ = str(self._file)
        sys.modules[loader.name] = module
        try:
            loader.exec_module(module)
        except BaseException as error:
            return self._fail_with(error, Status.CANNOT_RUN, "importing it failed:")
        if not callable(getattr(module, "custom_kernel", None)):
            return self._worker.fail(Status.BAD_KERNEL, "it has no function custom_kernel(data); define one")
        self._kernel = module.custom_kernel
        self._note_lowered()
        return Status.OK

    def gemv(self, args: Arguments, extras: Extras) -> Status:
        try:
            data = _tensors.contest_inputs(args, extras)
        except Exception as error:
            return self._worker.fail(Status.CANNOT_RUN, f"PyTorch cannot wrap the buffers: {error}")
        try:
            with _on_stream(args.stream):
                result = self._kernel(data)
                if extras.timed:
                    return Status.OK
                return self._deliver(result, data[-1], settle=extras.on_gpu and not args.stream)
        except BaseException as error:
            status = Status.CANNOT_RUN if _blames_the_machine(error, self._options.architecture) else Status.ERROR
            return self._fail_with(error, status, "it raised")

    def _fail_with(self, error: BaseException, status: Status, lead: str) -> Status:
        if build_error := _build_error_in(error):
            return self._worker.fail(Status.CANNOT_RUN, str(build_error))
        self._worker.note_traceback(users_traceback(error))
        return self._worker.fail(status, f"{lead} {summary(error, self._file)}")

    def _deliver(self, result: object, c: torch.Tensor, settle: bool) -> Status:
        """The returned tensor is the result, whether it is c or a new one."""
        if not isinstance(result, torch.Tensor):
            return self._worker.fail(Status.ERROR, f"it returned {type(result).__name__}, not a tensor")
        if result.shape != c.shape or not result.is_floating_point():
            reason = f"it returned {result.dtype} {list(result.shape)}, not {c.dtype} {list(c.shape)}"
            return self._worker.fail(Status.ERROR, reason)
        if result is c:
            return Status.OK
        self._worker.end_trace()
        if settle:
            torch.cuda.synchronize()  # As the contest does, so work on other streams counts.
        shares_memory = result.untyped_storage().data_ptr() == c.untyped_storage().data_ptr()
        c.copy_(result.detach().clone() if shares_memory else result.detach())
        return Status.OK


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--support-dir", "--cache-dir", "--run-dir", "--triton-dir", "--submission"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--architecture", type=int, required=True)
    parser.add_argument("--include", action="append", default=[])
    parser.add_argument("--flag", action="append", default=[])
    options = parser.parse_args()

    worker = Worker(options.support_dir)
    submission = Submission(options, worker)
    if _missing is None:
        submission.prepare()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    worker.serve(submission.load, submission.gemv)
