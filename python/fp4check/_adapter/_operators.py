"""Gives PyTorch's operators a way to run on the emulated GPU.

Its own CUDA kernels are machine code. So each is replaced by the CPU's, on the same memory and in stream order.
Allocation, views, streams and events stay PyTorch's own, and so does all that is composed of other operators.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from numbers import Number
from typing import Any

import torch

from fp4check._adapter._emulator import Emulator, Sampling, Span
from fp4check._adapter._host_budget import BUDGET
from fp4check._adapter._host_views import Place
from fp4check._worker import CannotRun, LeftOut

# These have CUDA kernels that launch nothing.
_LEFT_ALONE = frozenset(
    """_reshape_alias as_strided empty empty_strided is_pinned is_set_to record_stream resize_ set_ unfold view
    view_as_complex view_as_real _efficientzerotensor""".split()  # noqa: SIM905
)
# These are registered once for all devices, and pick a CUDA kernel by themselves.
_SELF_DISPATCHING = ("aten::copy_", "aten::ldexp.Tensor", "aten::ldexp.out", "aten::ldexp_")
# These take tensors of the CPU beside those of the GPU.
_CROSSING = frozenset({"copy_", "index", "index_put_", "_index_put_impl_", "_foreach_copy_"})
_MOST_SPREAD_BYTES, _MOST_SPREAD_OPERATORS = 64 << 20, 2048
_MOST_BYTES_AT_ONCE = 4 << 30  # As in ptx/emulator/machine/global_memory.hpp.


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(function, one) for name, one in value.items()}
    return type(value)(_mapped(function, one) for one in value) if type(value) in (list, tuple) else function(value)


def _tensors_in(value: Any) -> list[torch.Tensor]:
    values = value if isinstance(value, (list, tuple)) else [value]
    return [one for one in values if isinstance(one, torch.Tensor)]


def _for_host(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.is_cuda:
        return Place.of(value)
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return None if isinstance(value, torch.Generator) else value


class _Call:
    def __init__(self, emulator: Emulator, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._emulator = emulator
        self._operator = operator
        self._name: str = operator._opname
        self._stream: int = torch._C._cuda_getCurrentRawStream(0)
        self._arguments = _mapped(_for_host, (args, kwargs))
        self._tensors: list[torch.Tensor] = []
        self._written: list[torch.Tensor] = []
        for position, parameter in enumerate(operator._schema.arguments):
            argument = args[position] if position < len(args) else kwargs.get(parameter.name)
            # A number that PyTorch had wrapped in a tensor arrives bare, and then fits another overload.
            if isinstance(parameter.type, torch.TensorType) and isinstance(argument, Number):
                self._operator = operator.overloadpacket
            tensors = _tensors_in(argument)
            self._tensors += tensors
            if parameter.alias_info is not None and parameter.alias_info.is_write:
                self._written += tensors
        # A copy between the two waits for the stream, unless it is told not to.
        self._waits = (
            self._name == "copy_" and args[0].is_cuda != args[1].is_cuda and not any((*args[2:], *kwargs.values()))
        )

    def run(self) -> Any:
        self._require_one_device()
        if any(tensor.is_cuda and tensor.nbytes > _MOST_BYTES_AT_ONCE for tensor in self._tensors):
            return self._clear_huge_tensor()
        spans = [span for tensor in self._tensors for span in self._spans(tensor, _holds(self._written, tensor))]
        BUDGET.spend(sum(span.size for span in spans) / _MOST_SPREAD_BYTES + 1 / _MOST_SPREAD_OPERATORS)
        is_captured = torch._C._cuda_isCurrentStreamCapturing()
        if not is_captured:
            self._emulator.begin_operator(self._stream, self._name, spans)
        # Nothing has been computed during a capture, so only the shapes of this result mean anything.
        result, views = _compute(self._emulator, self._operator, self._arguments, on_copies=is_captured)
        outputs: list[Place] = []
        delivered = _mapped(functools.partial(self._place, views, outputs), result)
        if self._waits or not (outputs or self._written):
            self._wait()

        new_spans = [span for place in outputs for span in place.spans(self._emulator, True)]
        written = [Place.of(tensor) for tensor in self._written if tensor.is_cuda]
        if is_captured:
            replay = functools.partial(_replay, self._emulator, self._operator, self._arguments, written, outputs)
            self._emulator.capture_operator(self._stream, self._name, spans + new_spans, replay)
            return delivered
        if new_spans:
            self._emulator.begin_operator(self._stream, self._name, new_spans)
        _store(self._emulator, result, views, written, outputs)
        return delivered

    def _clear_huge_tensor(self) -> torch.Tensor:
        """The emulator's own memset takes no memory for zeros."""
        tensor = self._tensors[0]
        if self._name != "zero_" or not tensor.is_contiguous():
            raise CannotRun(f"the emulator cannot run PyTorch's {self._name} on more than 4 GiB")
        self._emulator.clear(self._stream, tensor.data_ptr(), tensor.nbytes)
        return tensor

    def _spans(self, tensor: torch.Tensor, is_written: bool) -> list[Span]:
        return Place.of(tensor).spans(self._emulator, is_written) if tensor.is_cuda else []

    def _require_one_device(self) -> None:
        if self._name not in _CROSSING and any(tensor.is_cpu and tensor.dim() > 0 for tensor in self._tensors):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {self._name} got cuda:0 and cpu")

    def _wait(self) -> None:
        """The host is about to see a result."""
        if self._emulator.sampling() == Sampling.PARTIAL:
            raise LeftOut
        torch.cuda.current_stream().synchronize()

    def _place(self, views: dict[Place, torch.Tensor], outputs: list[Place], value: Any) -> Any:
        """What the caller gets for one result."""
        if not isinstance(value, torch.Tensor):
            return value
        for tensor in self._written:
            if value is tensor or (tensor.is_cuda and tensor.numel() and value is views.get(Place.of(tensor))):
                return tensor
        # An empty `out` takes the result's shape.
        empty = next((tensor for tensor in self._written if not tensor.numel()), None)
        if empty is not None and any(value is view for view in views.values()):
            placed = empty.resize_(value.shape)
        else:
            placed = torch.empty_like(value, device="cuda")
        outputs.append(Place.of(placed))
        return placed


def _holds(tensors: list[torch.Tensor], tensor: torch.Tensor) -> bool:
    return any(one is tensor for one in tensors)


def _compute(
    emulator: Emulator, operator: Any, arguments: Any, on_copies: bool = False
) -> tuple[Any, dict[Place, torch.Tensor]]:
    views: dict[Place, torch.Tensor] = {}

    def view_of(value: Any) -> Any:
        if not isinstance(value, Place):
            return value
        if value not in views or not value.count:
            view = value.on_host(emulator)
            views[value if value.count else Place(len(views), value.dtype, (), (), 0)] = view = (
                torch.zeros_like(view) if on_copies else view
            )
            return view
        return views[value]

    args, kwargs = _mapped(view_of, arguments)
    try:
        return operator(*args, **kwargs), views
    except NotImplementedError as error:
        reason = str(error).partition(". ")[0]
        raise CannotRun(
            f"the emulator cannot run PyTorch's {operator.__name__.partition('.')[0]}, which the CPU lacks: {reason}"
        ) from None


def _store(
    emulator: Emulator, result: Any, views: dict[Place, torch.Tensor], written: list[Place], outputs: list[Place]
) -> None:
    for place in written:
        if place in views:
            place.store(emulator, views[place])
    given = [views[place] for place in written if place in views]
    values: list[torch.Tensor] = []
    _mapped(
        lambda value: values.append(value) if isinstance(value, torch.Tensor) and not _holds(given, value) else None,
        result,
    )
    for place, value in zip(outputs, values, strict=False):
        place.store(emulator, value)


def _replay(emulator: Emulator, operator: Any, arguments: Any, written: list[Place], outputs: list[Place]) -> None:
    with torch.no_grad():
        _store(emulator, *_compute(emulator, operator, arguments), written, outputs)


def install(emulator: Emulator) -> object:
    """The replacements last as long as what this returns."""
    library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]

    def kernel_for(name: str, overload: str) -> Callable[..., Any]:
        def kernel(*args: Any, **kwargs: Any) -> Any:
            return _Call(emulator, getattr(getattr(torch.ops.aten, name), overload or "default"), args, kwargs).run()

        return kernel

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That kernels are overridden.
        for qualified in {*_SELF_DISPATCHING, *torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")}:
            namespace, _, full_name = qualified.partition("::")
            name, _, overload = full_name.partition(".")
            if namespace == "aten" and name not in _LEFT_ALONE:
                library.m.impl(full_name, "CUDA", kernel_for(name, overload), False)
    return library
