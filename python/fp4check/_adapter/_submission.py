"""Runs a Python file inside a worker: an unchanged contest submission, or one whose function names its tensors."""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import re
import resource
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from fp4check._adapter import _allocator, _cute, _toolchain
from fp4check._adapter._autotuning import Tunings
from fp4check._adapter._emulator import Emulator
from fp4check._adapter._host_budget import BUDGET
from fp4check._adapter._imports import ignore_users_bytecode, patch_on_import
from fp4check._adapter._signatures import SignatureError, names_its_tensors
from fp4check._adapter._stand_in import BuildError, BuildSettings
from fp4check._adapter._tracebacks import summary, users_traceback
from fp4check._contract import contract_text
from fp4check._worker import Arguments, CannotRun, Extras, LeftOut, Note, Status, Worker

if TYPE_CHECKING:
    import torch

    from fp4check._adapter._conventions import ContestKernel, NamedKernel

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
    lacks_a_tool = isinstance(error, ImportError) or _allocator.LACK in str(error)
    return lacks_a_tool or lacks_blackwell or _met_a_memory_limit(error)


def _on_stream(stream: int) -> contextlib.AbstractContextManager[None]:
    if stream == 0:
        return contextlib.nullcontext()
    torch = sys.modules["torch"]
    context: contextlib.AbstractContextManager[None] = torch.cuda.stream(torch.cuda.ExternalStream(stream))
    return context


class Submission:
    def __init__(self, options: argparse.Namespace, worker: Worker) -> None:
        self._options = options
        self._worker = worker
        self._file: Path = options.submission
        self._kernel: ContestKernel | NamedKernel
        self._build_settings: BuildSettings
        self._emulator = Emulator(options.support_dir, options.emulate) if options.emulate else None
        self._tunings = Tunings(functools.partial(worker.note, Note.TUNING), can_time=not self._emulator)
        self._libraries: list[object] = []  # PyTorch undoes what one has registered once it is gone.
        self.missing: ImportError | None = None

    def prepare(self) -> None:
        """Does once, before any fork, all that needs no CUDA context."""
        options = self._options
        if self._emulator:
            _allocator.install()
            os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        # Only now, since PyTorch has to find the emulator's CUDA loaded.
        from fp4check._adapter import _contest_modules, _conventions, _scaled_mm  # noqa: F401

        _contest_modules.install(self._file.parent)
        lacking = ["CPU", "CUDA"] if 0 < options.architecture < _BLACKWELL and not self._emulator else ["CPU"]
        self._libraries.append(_scaled_mm.install(lacking, functools.partial(self._worker.note, Note.STAND_IN)))
        if self._emulator and sys.modules["torch"].version.cuda:
            from fp4check._adapter import _operators

            self._libraries.append(_operators.install(self._emulator))
            _cute.install(self._emulator, options.run_dir, self._worker.building)
        patch_on_import({"triton.runtime.autotuner": self._tunings.patch})
        self._build_settings = _toolchain.install(
            support_dir=options.support_dir,
            cache_dir=options.cache_dir,
            run_dir=options.run_dir,
            triton_dir=options.triton_dir,
            gpu_architecture=options.architecture,
            emulator=self._emulator,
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
            self._worker.note(Note.LOWERED, instruction)

    def load(self) -> Status:
        if self.missing is not None:
            reason = f"a .py kernel needs PyTorch 2.8 or later, and {sys.executable} cannot import it ({self.missing})"
            return self._worker.fail(Status.CANNOT_RUN, f"{reason}. Install it, or set FP4CHECK_PYTHON")
        if self._emulator:
            self._emulator.open()
        loader = importlib.machinery.SourceFileLoader("submission", str(self._file))
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(loader.name, loader))
        module.__file__ = str(self._file)
        modules_before = len(sys.modules)
        sys.modules[loader.name] = module
        try:
            loader.exec_module(module)
        except BaseException as error:
            return self._fail_with(error, Status.CANNOT_RUN, "importing it failed:")
        try:
            self._find_kernel(module)
        except (SignatureError, TypeError) as error:
            return self._worker.fail(Status.BAD_KERNEL, str(error))
        self._worker.note(Note.MODULES, str(len(sys.modules) - modules_before))
        self._note_lowered()
        return Status.OK

    def _find_kernel(self, module: ModuleType) -> None:
        from fp4check._adapter._conventions import ContestKernel, NamedKernel

        function = getattr(module, "fp4check_gemv", getattr(module, "custom_kernel", None))
        if not callable(function):
            raise SignatureError("it has no function custom_kernel(data) or fp4check_gemv(x, weight, ...); define one")
        prepare, contract = (getattr(module, name, None) for name in ("fp4check_prepare", "fp4check_contract"))
        if prepare is not None and not callable(prepare):
            raise SignatureError(f"its fp4check_prepare must be a function, not {type(prepare).__name__}")
        if contract is not None and not isinstance(contract, Mapping):
            raise SignatureError(f"its fp4check_contract must be a dict, not {type(contract).__name__}")
        self._kernel = (NamedKernel if names_its_tensors(function) else ContestKernel)(function, prepare)
        if isinstance(self._kernel, NamedKernel):
            self._worker.note(Note.PARAMETERS, " ".join(self._kernel.parameters()))
        if contract is not None:
            self._worker.note(Note.CONTRACT, contract_text(contract))

    def gemv(self, args: Arguments, extras: Extras) -> Status:
        from fp4check._adapter._conventions import ResultError

        if self._emulator and extras.on_gpu and not sys.modules["torch"].version.cuda:
            return self._worker.fail(
                Status.CANNOT_RUN, "the emulator needs a PyTorch that was built for CUDA, as PyPI's is"
            )
        self._tunings.chosen = extras.tuning
        BUDGET.begin_call(extras.is_spread)
        try:
            inputs = self._kernel.inputs(args, extras)
        except Exception as error:
            return self._worker.fail(Status.CANNOT_RUN, f"PyTorch cannot wrap the buffers: {error}")
        try:
            with _on_stream(args.stream):
                result = self._kernel.call(inputs, extras)
                if not extras.timed and not extras.prepares:
                    self._deliver(
                        *self._kernel.result_and_place(result, inputs), settle=extras.on_gpu and not args.stream
                    )
                return Status.OK
        except LeftOut:
            return Status.LEFT_OUT
        except CannotRun as error:
            return self._worker.fail(Status.CANNOT_RUN, str(error))
        except ResultError as error:
            if error.output:
                self._worker.note(Note.OTHER_OUTPUT, error.output)
            return self._worker.fail(Status.ERROR, str(error))
        except BaseException as error:
            status = Status.CANNOT_RUN if _blames_the_machine(error, self._architecture()) else Status.ERROR
            return self._fail_with(error, status, "its prepare raised" if extras.prepares else "it raised")

    def _architecture(self) -> int:
        return self._emulator.architecture if self._emulator else int(self._options.architecture)

    def _fail_with(self, error: BaseException, status: Status, lead: str) -> Status:
        if build_error := _build_error_in(error):
            return self._worker.fail(Status.CANNOT_RUN, str(build_error))
        self._worker.note(Note.TRACEBACK, users_traceback(error))
        return self._worker.fail(status, f"{lead} {summary(error, self._file)}")

    def _deliver(self, result: torch.Tensor, c: torch.Tensor, settle: bool) -> None:
        if result is c:
            return
        self._worker.end_trace()
        if settle:
            sys.modules["torch"].cuda.synchronize()  # As the contest does, so work on other streams counts.
        shares_memory = result.untyped_storage().data_ptr() == c.untyped_storage().data_ptr()
        c.copy_(result.detach().clone() if shares_memory else result.detach())
        if settle and self._emulator:
            sys.modules["torch"].cuda.synchronize()  # The result may be freed on another stream than this copy's.


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--support-dir", "--cache-dir", "--run-dir", "--triton-dir", "--submission"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--architecture", type=int, required=True)
    parser.add_argument("--emulate")
    parser.add_argument("--include", action="append", default=[])
    parser.add_argument("--flag", action="append", default=[])
    options = parser.parse_args()

    worker = Worker(options.support_dir)
    submission = Submission(options, worker)
    try:
        submission.prepare()
    except ImportError as error:
        submission.missing = error
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    worker.serve(submission.load, submission.gemv)
