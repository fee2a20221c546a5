"""The emulator's stand-in for CUDA; see ptx/emulator/runtime. It has to be loaded before PyTorch is."""

from __future__ import annotations

import ctypes
import enum
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path


class Span(ctypes.Structure):
    """The memory of a tensor that an operator reads or writes."""

    _fields_ = (
        ("address", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
        ("is_written", ctypes.c_bool),
        ("has_gaps", ctypes.c_bool),
    )


class Sampling(enum.IntEnum):
    NONE = 0
    WHOLE_SO_FAR = 1
    PARTIAL = 2


_Replay = ctypes.CFUNCTYPE(None, ctypes.c_int64)


class Emulator:
    def __init__(self, support_dir: Path, chip: str) -> None:
        """`chip` is such as "100a"."""
        self.chip = chip
        self.architecture = int(chip.rstrip("af"))
        self.folder = support_dir.absolute() / "emulated"
        library = self._library = ctypes.CDLL(str(self.folder / "libcuda.so.1"), ctypes.RTLD_GLOBAL)
        library.fp4check_emulated_bytes.argtypes = (ctypes.c_uint64, ctypes.c_uint64)
        library.fp4check_emulated_bytes.restype = ctypes.c_void_p
        of_operator = (ctypes.c_void_p, ctypes.c_char_p, ctypes.POINTER(Span), ctypes.c_size_t)
        library.fp4check_emulated_operator.argtypes = of_operator
        library.fp4check_emulated_capture.argtypes = (*of_operator, _Replay, ctypes.c_int64)
        library.cudaMemsetAsync.argtypes = (ctypes.c_uint64, ctypes.c_int, ctypes.c_size_t, ctypes.c_void_p)
        library.fp4check_emulate(self.architecture)
        self._captured: dict[int, Callable[[], object]] = {}
        self._numbers = itertools.count(1)
        self._replay = _Replay(lambda number: self._captured[number]() if number > 0 else self._captured.pop(-number))

    def open(self) -> None:
        """Once in each worker."""
        self._library.fp4check_emulate_early()

    def host_address(self, address: int, size: int) -> int | None:
        found: int | None = self._library.fp4check_emulated_bytes(address, size)
        return found

    def clear(self, stream: int, address: int, size: int) -> None:
        self._library.cudaMemsetAsync(address, 0, size, stream)

    def sampling(self) -> Sampling:
        return Sampling(self._library.fp4check_emulated_sampling())

    def begin_operator(self, stream: int, name: str, spans: Sequence[Span]) -> None:
        """Afterwards that memory holds what the operator would find on that stream."""
        self._library.fp4check_emulated_operator(stream, name.encode(), (Span * len(spans))(*spans), len(spans))

    def capture_operator(self, stream: int, name: str, spans: Sequence[Span], run: Callable[[], object]) -> None:
        number = next(self._numbers)
        self._captured[number] = run
        array = (Span * len(spans))(*spans)
        self._library.fp4check_emulated_capture(stream, name.encode(), array, len(spans), self._replay, number)
