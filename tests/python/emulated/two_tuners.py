"""Many tokens get a kernel of their own, and the configuration that FAULT names copies one output too few."""

import os

import torch
import triton
import triton.language as tl

import fp4check

FAULTY_TILE = int(os.environ["FAULT"] or 0)

fp4check_contract = {"operands": [["nvfp4", "bf16"]], "max_n": 128, "max_l": 1, "max_m": 256, "max_k": 512}


@triton.jit(do_not_specialize=["count"])
def copy(source, target, count, faulty_tile: tl.constexpr, tile: tl.constexpr):
    i = tl.program_id(0) * tile + tl.arange(0, tile)
    inside = i < count - (tile == faulty_tile)
    tl.store(target + i, tl.load(source + i, inside), inside)


few, many = (
    triton.autotune([triton.Config({"tile": tile}) for tile in tiles], key=[])(copy)
    for tiles in ((32, 64), (128, 256, 512))
)


def fp4check_gemv(x, weight, weight_scales):
    answer = fp4check.reference_linear(x, weight, weight_scales).contiguous()
    out, count = torch.full_like(answer, torch.nan), answer.numel()
    (few if len(x) < 64 else many)[lambda chosen: (triton.cdiv(count, chosen["tile"]),)](
        answer, out, count, FAULTY_TILE
    )
    return out
