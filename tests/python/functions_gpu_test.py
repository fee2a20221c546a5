"""Functions that name their tensors, on a GPU's streams and in its graphs."""

from pathlib import Path

import pytest
import torch

import fp4check

CONTRACT = {"operands": [["nvfp4", "f16"], ["nvfp4", "bf16"]], "max_n": 16, "max_l": 1, "streams": True}


def dequantise(weight, weight_scales):
    """The table comes from the host, which no graph could capture."""
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], device=weight.device)
    codes = torch.stack([weight & 15, weight >> 4], dim=-1).flatten(-2).long()
    return values[codes] * weight_scales.float().repeat_interleave(16, dim=-1)


def linear(x, prepared, alpha):
    return ((x.float()[:, None] * prepared).sum(-1) * alpha).to(x.dtype)


def on_the_default_stream(x, prepared, alpha, out):
    with torch.cuda.stream(torch.cuda.default_stream()):
        out.copy_((x.float()[:, None] * prepared).sum(-1) * alpha)


def test_a_prepared_weight_is_the_real_one_under_every_launch():
    report = fp4check.assert_correct(linear, prepare=dequantise, contract=CONTRACT, shapes=[(33, 80, 1, 9)])
    assert (report["device"], report["findings"]) == ("cuda", [])


def test_work_on_another_stream_is_found(tmp_path):
    with pytest.raises(AssertionError, match=r"\n  (stream|graph): "):
        fp4check.assert_correct(
            on_the_default_stream, prepare=dequantise, contract=CONTRACT, shapes=[(33, 80, 1, 9)], out=tmp_path
        )


def test_the_built_in_linear_layer_passes_with_the_same_bits_for_any_number_of_tokens():
    fp4check.assert_correct(fp4check.linear, contract=CONTRACT, shapes=[(33, 4448, 1, 9)])
    kernel = Path(__file__).with_name("emulated") / "built_in_linear.py"
    fp4check.assert_correct(kernel, shapes=[(5, 46, 2, 3), (4100, 4448, 2, 19)])


def test_an_autotuner_that_compiles_for_each_shape_is_steered_to_its_faulty_configuration(tmp_path, monkeypatch):
    source = (Path(__file__).with_name("emulated") / "tuned_triton.py").read_text()
    kernel = tmp_path / "each_k.py"
    kernel.write_text(source.replace('(do_not_specialize=["k"])', "").replace("k, masks", "k: tl.constexpr, masks"))
    report = fp4check.assert_correct(kernel)
    assert (report["device"], report["tunings"]) == ("cuda", 3)
    assert "sweeps of sizes" in [omission["name"] for omission in report["not_tried"]]

    monkeypatch.setenv("FAULT", "step")
    with pytest.raises(AssertionError, match="configuration was tile: 512"):
        fp4check.assert_correct(kernel, out=tmp_path, flags=["--fail-fast"])
