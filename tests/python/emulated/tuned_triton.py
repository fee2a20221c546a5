"""A GEMV in Triton with three configurations. FAULT in the environment switches a bug on."""

import os

import torch
import triton
import triton.language as tl

FAULT = os.environ.get("FAULT", "")


@triton.jit
def value_of(code):
    twice = (0xC8643210 >> (4 * (code & 7)).to(tl.uint32)) & 15
    return twice.to(tl.float32) * tl.where(code < 8, 0.5, -0.5)


@triton.jit
def load_bytes(pointers, inside):
    return tl.load(pointers, inside, 0).to(tl.int32)


@triton.jit
def load_codes(weight, index, inside):
    return load_bytes(weight + index // 2, inside) >> (index % 2 * 4).to(tl.int32) & 15


@triton.autotune([triton.Config({"tile": tile}, num_warps=2) for tile in (64, 128, 512)], key=["k"])
@triton.jit(do_not_specialize=["k"])
def gemv(out, weight, scales, x, k, masks: tl.constexpr, steps: tl.constexpr, tile: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    total = tl.zeros([tile], tl.float32)
    for first in range(0, k, min(tile, steps)):
        j = first + tl.arange(0, tile)
        inside = j < k if masks else j >= 0
        codes = load_codes(weight, row * k + j, inside)
        scale = tl.load(scales + (row * k + j) // 16, inside, 0.0).to(tl.float32)
        total += value_of(codes) * scale * tl.load(x + j, inside, 0.0).to(tl.float32)
    tl.store(out + row, tl.sum(total))


fp4check_contract = {
    "operands": [["nvfp4", "bf16"]],
    "max_l": 1,
    "k_multiple": 32,
    "alignment": 16,
    "layouts": ["dense"],
}


def fp4check_gemv(x, weight, weight_scales):
    out = torch.empty(1, len(weight), device=x.device)
    gemv[(len(weight),)](
        out, weight, weight_scales, x, x.shape[1], FAULT != "unmasked", 128 if FAULT == "step" else 1024
    )
    return out
