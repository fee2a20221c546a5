"""Reads the cases that the command saves; docs/findings.md gives their format."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fp4check._reference import Output

_FORMAT = "1"


@dataclass(frozen=True, eq=False)
class SavedCall:
    """The values of one call, in the shapes that `reference_gemv` takes and gives."""

    a: NDArray[np.uint8]
    b: NDArray[np.uint8]
    sfa: NDArray[np.uint8]
    sfb: NDArray[np.uint8]
    expected: NDArray[np.float32]
    k: int
    alpha: float
    output: Output


@dataclass(frozen=True, eq=False)
class SavedCase:
    """The last call is the one that failed. Any others have to come before it."""

    calls: tuple[SavedCall, ...]
    kernel: str
    contract: str
    property: str
    diagnosis: str


def _read_call(file: Any, number: int, settings: dict[str, Any]) -> SavedCall:
    a, b, sfa, sfb = (file.get_tensor(f"{number}.{name}").transpose(1, 2, 0) for name in ("a", "b", "sfa", "sfb"))
    expected = file.get_tensor(f"{number}.expected").T[:, np.newaxis, :]
    return SavedCall(a, b, sfa, sfb, expected, int(settings["k"]), float(settings["alpha"]), settings["output"])


def load_case(path: str | os.PathLike[str]) -> SavedCase:
    """Raises OSError for a file that cannot be read, and ValueError for one that is no saved case."""
    open(path, "rb").close()  # The errors of safetensors do not name the cause.
    try:
        with safe_open(path, framework="numpy") as file:  # type: ignore[no-untyped-call,unused-ignore]
            header = file.metadata() or {}
            version = header["fp4check_case"]
            if version == _FORMAT:
                settings = json.loads(header["run"])["calls"]
                calls = tuple(_read_call(file, number, call) for number, call in enumerate(settings))
                if not calls:
                    raise ValueError("it holds no call")
                return SavedCase(calls, header["kernel"], header["contract"], header["property"], header["diagnosis"])
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        cause = f"its header has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: this is not a saved case, or it is damaged: {cause}") from error
    raise ValueError(f"{path}: it has format {version!r}, and this fp4check reads format {_FORMAT}; upgrade fp4check")
