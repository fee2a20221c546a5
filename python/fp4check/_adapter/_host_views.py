"""Tensors on the emulated GPU, as CPU tensors on the same memory."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch

from fp4check._adapter._emulator import Emulator, Span

_FAR_BYTES = 1 << 20


@dataclass(frozen=True)
class Place:
    """Where a tensor lies. Unlike the tensor, it does not keep that memory allocated."""

    address: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    count: int

    @staticmethod
    def of(tensor: torch.Tensor) -> Place:
        return Place(tensor.data_ptr(), tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.numel())

    @property
    def size(self) -> int:
        last = sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.dtype.itemsize if self.count else 0

    def _slices(self, emulator: Emulator) -> tuple[int, list[Place]]:
        """Under a huge stride, nothing is mapped between the slices along its axis. Otherwise there are none."""
        if self.size < _FAR_BYTES or emulator.host_address(self.address, self.size) is not None:
            return 0, []
        axis = max(range(len(self.shape)), key=lambda axis: self.strides[axis] * (self.shape[axis] > 1))
        step = self.strides[axis] * self.dtype.itemsize
        if step < _FAR_BYTES:
            return 0, []
        one = replace(
            self, shape=(*self.shape[:axis], 1, *self.shape[axis + 1 :]), count=self.count // self.shape[axis]
        )
        return axis, [replace(one, address=self.address + i * step) for i in range(self.shape[axis])]

    def spans(self, emulator: Emulator, is_written: bool) -> list[Span]:
        return [
            Span(part.address, part.size, is_written, part.size > part.count * part.dtype.itemsize)
            for part in self._slices(emulator)[1] or [self]
            if part.count
        ]

    def on_host(self, emulator: Emulator) -> torch.Tensor:
        """A copy if it lies in slices or is empty, and `store` is then needed after a write."""
        if not self.count:
            return torch.empty(self.shape, dtype=self.dtype, device="cpu")
        axis, slices = self._slices(emulator)
        if slices:
            return torch.cat([part.on_host(emulator) for part in slices], axis)
        size = self.size
        address = emulator.host_address(self.address, size)
        if address is None:
            raise RuntimeError("a tensor's memory has been freed")
        storage = torch._C._construct_storage_from_data_pointer(address, torch.device("cpu"), size)
        return torch.empty(0, dtype=self.dtype, device="cpu").set_(storage, 0, self.shape, self.strides)

    def store(self, emulator: Emulator, values: torch.Tensor) -> None:
        axis, slices = self._slices(emulator)
        for index, part in enumerate(slices):
            part.store(emulator, values.narrow(axis, index, 1))
        if not slices and self.count and values.data_ptr() != emulator.host_address(self.address, 1):
            self.on_host(emulator).copy_(values)
