"""A block-scaled GEMM in Triton, for any tensor cores. FAULT in the environment switches a bug on."""

import os

import torch
import triton
import triton.language as tl

FAULT = os.environ.get("FAULT", "")
ROWS, DEPTH = 128, 128


@triton.jit
def tile_of(base, rows, row_count, first, width: tl.constexpr, row_length):
    columns = first + tl.arange(0, width)
    inside = (rows[:, None] < row_count) & (columns[None, :] < row_length)
    return tl.load(base + rows[:, None] * row_length + columns[None, :], inside, 0.0)


@triton.jit(do_not_specialize=["m", "n", "k"])
def gemm(
    out, a, sfa, b, sfb, m, n, k, block: tl.constexpr, stale: tl.constexpr, rows: tl.constexpr, depth: tl.constexpr
):
    i = tl.program_id(0) * rows + tl.arange(0, rows)
    j = tl.program_id(1) * 16 + tl.arange(0, 16)
    total = tl.zeros([rows, 16], tl.float32)
    for first in range(0, k, depth):
        a_tile = tile_of(a, i, m, first // 2, depth // 2, k // 2)
        b_tile = tile_of(b, j, n, first // 2, depth // 2, k // 2)
        a_scales = tile_of(sfa, i, m, first // block, depth // block, k // block)
        b_scales = tile_of(sfb, j, n, 0 if stale else first // block, depth // block, k // block)
        total = tl.dot_scaled(a_tile, a_scales, "e2m1", b_tile.T, b_scales, "e2m1", total)
    tl.store(out + j[None, :] * m + i[:, None], total, (i[:, None] < m) & (j[None, :] < n))


fp4check_contract = {"operands": [["nvfp4", "nvfp4"], ["mxfp4", "mxfp4"]], "max_l": 1, "max_n": 32}


def fp4check_gemv(x, x_scales, weight, weight_scales):
    m, n, k = len(weight), len(x), 2 * x.shape[1]
    block = 16 if x_scales.dtype == torch.float8_e4m3fn else 32
    if block == 32:
        x_scales, weight_scales = x_scales.view(torch.uint8), weight_scales.view(torch.uint8)
    out = torch.empty(n, m, device=x.device)
    grid = (triton.cdiv(m, ROWS), triton.cdiv(n, 16))
    gemm[grid](out, weight, weight_scales, x, x_scales, m, n, k, block, FAULT == "stale", ROWS, DEPTH)
    return out
