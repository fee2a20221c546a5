"""Reads the cases that the command saves; docs/findings.md gives their format."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fp4check._arrays import like
from fp4check._operands import FORMATS
from fp4check._reference import Output

_FORMATS = ("1", "2")


@dataclass(frozen=True, eq=False)
class SavedCall:
    """The values of one call, in the shapes that `reference_gemv` takes and gives. bf16 comes as float32."""

    a: NDArray[np.uint8]
    b: NDArray[Any]
    sfa: NDArray[np.uint8]
    sfb: NDArray[np.uint8] | None
    expected: NDArray[np.float32]
    k: int
    alpha: float
    output: Output
    n: int = 1
    operands: tuple[str, str] = ("nvfp4", "nvfp4")


@dataclass(frozen=True, eq=False)
class SavedCase:
    """The last call is the one that failed. Any others have to come before it."""

    calls: tuple[SavedCall, ...]
    kernel: str
    contract: str
    property: str
    diagnosis: str


def _read_call(file: Any, number: int, settings: dict[str, Any]) -> SavedCall:
    def tensor(name: str) -> Any:
        return file.get_tensor(f"{number}.{name}")

    a_format, b_format = settings.get("operands", SavedCall.operands)
    b, sfb = tensor("b"), None
    if FORMATS[b_format].scale_type is None:
        b = like(b, b.view(np.int32 if b_format == "f32" else np.int16), FORMATS[b_format].value_type)
    else:
        sfb = np.moveaxis(tensor("sfb"), 0, -1)
    a, b, sfa = (np.moveaxis(array, 0, -1) for array in (tensor("a"), b, tensor("sfa")))
    n = int(settings.get("n", 1))
    expected = tensor("expected").reshape(-1, n, len(a)).T
    k, alpha = int(settings["k"]), float(settings["alpha"])
    return SavedCall(a, b, sfa, sfb, expected, k, alpha, settings["output"], n, (a_format, b_format))


def load_case(path: str | os.PathLike[str]) -> SavedCase:
    """Raises OSError for a file that cannot be read, and ValueError for one that is no saved case."""
    open(path, "rb").close()  # The errors of safetensors do not name the cause.
    try:
        with safe_open(path, framework="numpy") as file:  # type: ignore[no-untyped-call,unused-ignore]
            header = file.metadata() or {}
            version = header["fp4check_case"]
            if version in _FORMATS:
                settings = json.loads(header["run"])["calls"]
                calls = tuple(_read_call(file, number, call) for number, call in enumerate(settings))
                if not calls:
                    raise ValueError("it holds no call")
                return SavedCase(calls, header["kernel"], header["contract"], header["property"], header["diagnosis"])
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        cause = f"its header has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: this is not a saved case, or it is damaged: {cause}") from error
    raise ValueError(
        f"{path}: it has format {version!r}, and this fp4check reads up to format {_FORMATS[-1]}; upgrade fp4check"
    )
