"""The names and signatures of the contest's `reference` modules. These need no Blackwell GPU."""

from __future__ import annotations

import torch

import fp4check
from fp4check._adapter._contest_utils import make_match_reference
from fp4check._adapter._tensors import ceil_div

input_t = tuple[torch.Tensor, ...]
output_t = torch.Tensor
sf_vec_size = 16

_VECTOR_ROWS = 128


def _tiles(scales: torch.Tensor) -> torch.Tensor:
    """[rows, blocks, L] as [32, 4, row tiles, 4, block tiles, L], with the strides of the 128x4 layout."""
    rows, blocks, batches = scales.shape
    down, across = ceil_div(rows, 128), ceil_div(blocks, 4)
    tiles = scales.new_empty(batches, down, across, 32, 4, 4).permute(3, 4, 1, 5, 2, 0)
    padded = torch.nn.functional.pad(scales, (0, 0, 0, 4 * across - blocks, 0, 128 * down - rows))
    return tiles.copy_(padded.reshape(down, 4, 32, across, 4, batches).permute(2, 1, 0, 4, 3, 5))


def to_blocked(input_matrix: torch.Tensor) -> torch.Tensor:
    """A matrix of scales, flat in the 128x4 layout."""
    return _tiles(input_matrix[..., None]).permute(5, 2, 4, 0, 1, 3).flatten()


def ref_kernel(data: input_t) -> output_t:
    a, b, sfa, sfb, _, _, c = data
    if c.shape[1] == 1:
        return c.copy_(fp4check.reference_gemv(a, b, sfa, sfb))
    tokens, weights, token_scales, weight_scales = (tensor.permute(2, 0, 1) for tensor in (a, b, sfa, sfb))
    return c.copy_(fp4check.reference_linear(tokens, weights, weight_scales, token_scales).permute(1, 2, 0))


def generate_input(*sizes: int, **named: int) -> input_t:
    """Takes (m, k, l, seed) for the GEMV task, or (m, n, k, l, seed) for the GEMM task."""
    is_gemm = len(sizes) + len(named) == 5
    given = dict(zip(("m", "n", "k", "l", "seed") if is_gemm else ("m", "k", "l", "seed"), sizes, strict=False)) | named
    torch.manual_seed(given["seed"])
    return _task_input(given["m"], given.get("n"), given["k"], given["l"])


def _task_input(m: int, n: int | None, k: int, batches: int) -> input_t:
    """The contest's shapes, strides and range of values. In the GEMV task, the plain scales stay on the host."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    heights, bytes_below, scales_below = ((m, n), 256, 4) if n else ((m, _VECTOR_ROWS), 4, 3)

    def integers(rows: int, columns: int, bound: int) -> torch.Tensor:
        return torch.randint(bound, (batches, rows, columns), dtype=torch.uint8).permute(1, 2, 0)

    values = [integers(rows, k // 2, bytes_below).to(device).view(torch.float4_e2m1fn_x2) for rows in heights]
    scales = [integers(rows, ceil_div(k, sf_vec_size), scales_below).to(torch.float8_e4m3fn) for rows in heights]
    c = torch.randn(batches, m, n or 1, dtype=torch.float16, device=device).permute(1, 2, 0)
    tiles = [_tiles(plain).to(device) for plain in scales]
    return (*values, *(plain.to(device if n else "cpu") for plain in scales), *tiles, c)


check_implementation = make_match_reference(ref_kernel, rtol=1e-3, atol=1e-3)
