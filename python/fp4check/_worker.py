"""The worker library's C interface; see harness/worker/worker.hpp."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import os
from collections.abc import Callable, Iterator
from pathlib import Path


class Status(enum.IntEnum):
    OK = 0
    ERROR = 2
    CANNOT_RUN = -7001
    BAD_KERNEL = -7002
    LEFT_OUT = -7003


class LeftOut(BaseException):
    """This call cannot be made here, though others can. It is no Exception, so that a kernel does not catch it."""


class CannotRun(BaseException):
    """Something that the kernel needs cannot be had here."""


class Note(enum.IntEnum):
    """See harness/process/protocol.hpp."""

    CONTRACT = 0
    LOWERED = 1
    TRACEBACK = 2
    PARAMETERS = 6
    OTHER_OUTPUT = 7
    STAND_IN = 8
    TUNING = 9
    MODULES = 10


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("type", ctypes.c_int32),
        ("layout", ctypes.c_int32),
        ("row_stride", ctypes.c_int64),
        ("col_stride", ctypes.c_int64),
        ("batch_stride", ctypes.c_int64),
    )


class Arguments(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint64),
        ("m", ctypes.c_int64),
        ("k", ctypes.c_int64),
        ("l", ctypes.c_int64),
        ("a", Tensor),
        ("b", Tensor),
        ("sfa", Tensor),
        ("sfb", Tensor),
        ("c", Tensor),
        ("alpha", ctypes.c_float),
        ("stream", ctypes.c_uint64),
        ("n", ctypes.c_int64),
        ("alpha_pointer", ctypes.c_uint64),
    )


class Extras(ctypes.Structure):
    _fields_ = (
        ("sfa_tiles", Tensor),
        ("sfb_tiles", Tensor),
        ("b_rows", ctypes.c_int64),
        ("case_number", ctypes.c_int64),
        ("on_gpu", ctypes.c_bool),
        ("timed", ctypes.c_bool),
        ("has_batch_axis", ctypes.c_bool),
        ("takes_tokens", ctypes.c_bool),
        ("is_spread", ctypes.c_bool),
        ("prepares", ctypes.c_bool),
        ("tuning", ctypes.c_int64),
    )


_PlainHook = ctypes.CFUNCTYPE(ctypes.c_int)
_GemvHook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(Arguments), ctypes.POINTER(Extras))


class _Hooks(ctypes.Structure):
    _fields_ = (("fork", _PlainHook), ("load", _PlainHook), ("gemv", _GemvHook))


class Worker:
    def __init__(self, support_dir: Path) -> None:
        self._library = ctypes.CDLL(str(support_dir / "libfp4check_worker.so"))

    def serve(self, load: Callable[[], Status], gemv: Callable[[Arguments, Extras], Status]) -> None:
        """Never returns. The hooks must not raise, since ctypes would swallow the exception."""
        hooks = _Hooks(_PlainHook(os.fork), _PlainHook(load), _GemvHook(lambda args, extras: gemv(args[0], extras[0])))
        self._library.fp4check_worker_main(ctypes.byref(hooks))

    def fail(self, status: Status, reason: str) -> Status:
        self._library.fp4check_worker_explain(reason.encode(errors="replace"))
        return status

    def note(self, note: Note, text: str) -> None:
        self._library.fp4check_worker_note(note, text.encode(errors="replace"))

    def end_trace(self) -> None:
        self._library.fp4check_worker_end_trace()

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        self._library.fp4check_worker_building(1)
        try:
            yield
        finally:
            self._library.fp4check_worker_building(0)
