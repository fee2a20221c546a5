"""Triton's inline PTX for Blackwell runs on the device at hand. FP4CHECK_SUPPORT_DIR names the built lib/fp4check."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import pytest
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
from fp4check._adapter import _toolchain

# With no device the file still loads, so that CI sees a call that has gone stale. Its tests then fail.
MAJOR, MINOR = torch.cuda.get_device_capability() if torch.cuda.is_available() else (9, 0)
BUILD_DIR = tempfile.TemporaryDirectory()
SETTINGS = _toolchain.install(
    support_dir=Path(os.environ["FP4CHECK_SUPPORT_DIR"]),
    cache_dir=Path(BUILD_DIR.name),
    run_dir=Path(BUILD_DIR.name),
    triton_dir=Path(BUILD_DIR.name),
    gpu_architecture=10 * MAJOR + MINOR,
    emulator=None,
    include_dirs=[],
    flags=[],
    building=contextlib.nullcontext,
)

# Imported after install, as in a submission.
import triton  # type: ignore[import-untyped]  # noqa: E402
import triton.language as tl  # type: ignore[import-untyped]  # noqa: E402


@triton.jit  # type: ignore[untyped-decorator]
def apply_ptx(inputs: tl.tensor, outputs: tl.tensor, ptx: tl.constexpr) -> None:
    at = tl.arange(0, 256)
    words = tl.load(inputs + at)
    tl.store(outputs + at, tl.inline_asm_elementwise(ptx, "=r,r", [words], dtype=tl.int32, is_pure=True, pack=1))


def run_on_every_byte(ptx: str) -> torch.Tensor:
    inputs = torch.arange(256, dtype=torch.int32).cuda()
    outputs = torch.full((256,), -1, dtype=torch.int32).cuda()
    apply_ptx[(1,)](inputs, outputs, ptx)
    return outputs.cpu()


def test_e2m1_conversion_gives_every_pair_of_values() -> None:
    words = run_on_every_byte("{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, $1; cvt.rn.f16x2.e2m1x2 $0, b0; }")
    magnitudes = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]
    values = magnitudes + [-magnitude for magnitude in magnitudes]
    expected = torch.tensor([(low, high) for high in values for low in values], dtype=torch.float16)
    assert torch.equal(words, expected.view(torch.int32).flatten())
    assert _toolchain.lowered_instructions(SETTINGS) == (["cvt.rn.f16x2.e2m1x2"] if MAJOR < 10 else [])


def test_an_instruction_that_the_device_lacks_is_named() -> None:
    lacking = "wgmma.fence.sync.aligned" if MAJOR >= 10 else "tcgen05.wait::ld.sync.aligned"
    with pytest.raises(_toolchain.BuildError, match=f"cannot lower {lacking}"):
        run_on_every_byte(f"{lacking}; mov.b32 $0, $1;")
