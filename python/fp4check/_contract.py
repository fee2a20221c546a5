"""Writes a contract's dict as the TOML that the engine reads. The engine checks the keys and their values."""

from __future__ import annotations

import json
from collections.abc import Mapping


def _plain(value: object) -> object:
    to_list = getattr(value, "tolist", None)  # NumPy's and PyTorch's numbers and arrays.
    if to_list is None:
        raise TypeError(f"it holds {value!r}; give numbers, booleans, strings and lists of them")
    return to_list()


def contract_text(contract: Mapping[str, object]) -> str:
    """A key whose value is None is left out."""
    lines = []
    for key, value in contract.items():
        try:
            # Every value that a contract takes is written the same way in JSON and in TOML.
            lines.append("" if value is None else f"{json.dumps(key)} = {json.dumps(value, default=_plain)}\n")
        except TypeError as error:
            raise TypeError(f"the contract's {key!r} cannot be read: {error}") from None
    return "".join(lines)
