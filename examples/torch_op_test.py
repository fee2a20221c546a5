"""Checks a PyTorch operator that has a signature of its own. Run it with `pytest examples/torch_op_test.py`."""

import torch

import fp4check


def dequantise(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=packed.device)
    codes = torch.stack([packed & 15, packed >> 4], dim=-1).flatten(-2).long()
    return torch.cat([magnitudes, -magnitudes])[codes] * scales.float().repeat_interleave(16, dim=-1)


def gemv(weight: torch.Tensor, weight_scales: torch.Tensor, x: torch.Tensor, x_scales: torch.Tensor) -> torch.Tensor:
    """Takes bytes of shape [L, M, K/2] and [L, K/2], and gives [L, M]."""
    return (dequantise(weight, weight_scales) * dequantise(x, x_scales)[:, None]).sum(-1).half()


torch.library.define("example::gemv", "(Tensor weight, Tensor weight_scales, Tensor x, Tensor x_scales) -> Tensor")
torch.library.impl("example::gemv", "default", gemv)


def glue(data: tuple[torch.Tensor, ...]) -> torch.Tensor:
    a, b, sfa, sfb = (tensor.permute(2, 0, 1) for tensor in data[:4])  # From [rows, columns, L].
    y = torch.ops.example.gemv(a.view(torch.uint8), sfa, b.view(torch.uint8)[:, 0], sfb[:, 0])
    return y.T[:, None]  # To [M, 1, L].


def test_gemv() -> None:
    fp4check.assert_correct(
        glue,
        contract={"k_multiple": 16, "outputs": ["f16"], "streams": False},
        device="cuda" if torch.cuda.is_available() else "cpu",
        shapes=[(33, 80, 2)],
    )
