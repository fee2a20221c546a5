"""A Triton kernel through a few lines of glue, and arrays on a GPU. It tests whichever fp4check is importable."""

import pytest
import torch
import triton
import triton.language as tl

import fp4check

CONTRACT = {"k_multiple": 16, "layouts": ["dense"], "outputs": ["f16"], "streams": False}


@triton.jit
def e2m1(code):
    exponent = (code >> 1) & 3
    mantissa = code & 1
    doubled = tl.where(exponent == 0, mantissa, ((2 + mantissa) << exponent) >> 1)
    return tl.where(code >= 8, -doubled, doubled).to(tl.float32) * 0.5


@triton.jit
def load_row(values, scales, row, k, j):
    byte = tl.load(values + row * (k // 2) + j // 2, mask=j < k, other=0).to(tl.int32)
    scale = tl.load(scales + row * (k // 16) + j // 16, mask=j < k, other=0.0)
    return e2m1((byte >> (j % 2 * 4)) & 15) * scale


@triton.jit
def gemv(a, b, sfa, sfb, c, m, k, summed, step: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros((step,), tl.float32)
    for start in range(0, summed, step):
        j = start + tl.arange(0, step)
        total += load_row(a, sfa, row, k, j) * load_row(b, sfb, row // m, k, j)
    tl.store(c + row, tl.sum(total, axis=0).to(tl.float16))


def launch(data, drops_tail=False):
    a, b = (tensor.view(torch.uint8).permute(2, 0, 1).contiguous() for tensor in data[:2])
    sfa, sfb = (tensor.float().permute(2, 0, 1).contiguous() for tensor in data[2:4])
    batches, m, k = a.shape[0], a.shape[1], 2 * a.shape[2]
    c = torch.empty((batches, m), dtype=torch.float16, device=a.device)
    summed = k // 64 * 64 if drops_tail else k
    gemv[(batches * m,)](a, b[:, 0].contiguous(), sfa, sfb[:, 0].contiguous(), c, m, k, summed, step=64)
    return c.T[:, None]


def test_a_sound_triton_kernel_passes():
    report = fp4check.assert_correct(launch, contract=CONTRACT, shapes=[(33, 80, 2)])
    assert report["device"] == "cuda"
    assert report["cases"] > 20


def test_a_triton_kernel_that_drops_its_tail_fails(tmp_path):
    with pytest.raises(AssertionError, match="ignored"):
        fp4check.assert_correct(
            lambda data: launch(data, drops_tail=True),
            contract=CONTRACT,
            shapes=[(33, 80, 2)],
            out=tmp_path,
            flags=["--fail-fast"],
        )


def test_tensors_on_a_gpu_give_the_same_bits_there():
    def results(x):
        a, sfa, scale = fp4check.quantise(x.transpose(0, 1))
        tiles = fp4check.swizzle(sfa)
        c = fp4check.reference_gemv(a, a[1:], sfa, sfa[1:], alpha=scale * scale, output="bf16")
        return a, sfa, tiles, fp4check.unswizzle(tiles, 5, 3), c

    x = torch.randn(48, 5, 2, generator=torch.Generator().manual_seed(1)).bfloat16()
    for on_gpu, on_host in zip(results(x.cuda()), results(x), strict=True):
        assert (on_gpu.device.type, on_gpu.dtype) == ("cuda", on_host.dtype)
        bits = torch.int16 if on_host.dtype == torch.bfloat16 else torch.uint8
        assert torch.equal(on_gpu.view(bits).cpu(), on_host.view(bits))
