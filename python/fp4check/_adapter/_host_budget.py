"""Keeps what the host does in place of a GPU from taking minutes at a large size."""

from __future__ import annotations

from fp4check._worker import LeftOut


class HostBudget:
    def __init__(self) -> None:
        self._left: float | None = None

    def begin_call(self, is_spread: bool) -> None:
        self._left = 1.0 if is_spread else None

    def spend(self, share: float) -> None:
        """A spread call is left out once its shares add up to more than one."""
        if self._left is None:
            return
        self._left -= share
        if self._left < 0:
            raise LeftOut


BUDGET = HostBudget()
