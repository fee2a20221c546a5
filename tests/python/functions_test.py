"""Functions that name their tensors. Each command costs a start of PyTorch, so one file shows as much as it can."""

import functools
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import fp4check as package
from fp4check._adapter._signatures import (
    KERNEL_NAMES,
    NamedFunction,
    SignatureError,
    names_its_tensors,
    require_one_argument,
)
from fp4check._contract import contract_text

SMALL = "5x64x1x3"
HEAD = """
import time, torch, fp4check
fp4check_contract = {"device": "cpu", "operands": [["nvfp4", "f16"], ["nvfp4", "bf16"]], "max_n": 8, "max_l": 1}

def linear(x, weight, weight_scales, alpha=1, **more):
    return fp4check.reference_linear(x, weight, weight_scales, alpha=float(alpha), **more)
"""

TAKES_EVERYTHING = """
import torch, fp4check

fp4check_contract = {
    "device": "cpu", "operands": (("nvfp4", "nvfp4"), ("mxfp4", "f32"), ("mxfp8", "mxfp4")),
    "layouts": ["dense", "padded", "permuted", "strided"], "scale_layouts": ["linear", "128x4", "8x4"], "alignment": 1,
    "max_n": 4, "k_multiple": 2, "b_rows": 8, "max_error": None,
}

def linear_scales(scales, layout, rows, allocated, k):
    if scales is None or layout == "linear":
        return scales
    blocks = -(-k // (16 if scales.dtype == torch.float8_e4m3fn else 32))
    assert scales.ndim == 2
    return fp4check.unswizzle(scales.T, allocated, blocks, layout).permute(2, 0, 1)[:, :rows]

def fp4check_prepare(weight, weight_scales, weight_scale_layout, x):
    assert x.shape[1] == 0
    m, k = weight.shape[1], weight.shape[2] * (2 if weight.dtype == torch.uint8 else 1)
    return weight.clone(), linear_scales(weight_scales, weight_scale_layout, m, m, k).clone(), k

def fp4check_gemv(out, prepared, /, x, x_scales, alpha, *, x_scale_layout, out_dtype, bias=None):
    assert (alpha.shape, alpha.dtype, out.dtype, bias) == ((), torch.float32, out_dtype, None)
    assert (x_scales is None) == (x_scale_layout is None) == (x.dtype == torch.float32)
    weight, scales, k = prepared
    x_scales = linear_scales(x_scales, x_scale_layout, x.shape[1], 8, k)
    output = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}[out.dtype]
    out.copy_(fp4check.reference_linear(x, weight, scales, x_scales, alpha=float(alpha), output=output))
"""


@pytest.fixture
def check(fp4check):
    def run(text, *words):
        return fp4check.report("check", fp4check.write("kernel.py", HEAD + text), "--shape", SMALL, *words)

    return run


def omitted(report):
    return [omission["name"] for omission in report["not_tried"]]


def test_every_name_format_and_layout_arrives_as_documented(fp4check):
    done = fp4check("check", fp4check.write("kernel.py", TAKES_EVERYTHING), "--shape", "9x70x2x3")
    assert done.returncode == 0, done
    assert "nvfp4 x nvfp4, mxfp4 x f32, mxfp8 x mxfp4" in done.stdout
    assert "layouts dense padded permuted strided; scales linear 128x4 8x4; outputs f16 bf16 f32" in done.stdout
    assert "not tried" not in done.stdout


def test_a_function_may_return_its_tokens_type_and_what_it_does_not_name_is_not_varied(check):
    status, report = check("""
fp4check_contract["scale_layouts"] = ["linear", "128x4", "8x4"]
fp4check_contract["operands"].append(["nvfp4", "mxfp4"])
def fp4check_gemv(x, weight, weight_scales):
    assert (x.shape, weight.shape, weight.dtype) == ((3, 64), (5, 32), torch.uint8)
    return linear(x, weight, weight_scales if weight_scales.ndim == 2 else fp4check.unswizzle(weight_scales, 5, 4))
""")
    assert (status, report["findings"]) == (0, [])
    assert omitted(report) == ["alpha", "tokens with scales", "8x4 scales of weight"]
    for line in ('outputs = ["f16", "bf16"]', "k_multiple = 32", 'layouts = ["dense"]', '["linear", "128x4"]'):
        assert line in report["contract"]


def test_a_function_without_a_contract_or_scales_is_a_linear_layer_on_unit_scales(fp4check):
    text = "del fp4check_contract\ndef fp4check_gemv(x, weight):\n"
    text += "    return linear(x, weight, torch.ones(5, 4).to(torch.float8_e4m3fn), output='f32')"
    status, report = fp4check.report("check", fp4check.write("k.py", HEAD + text), "--shape", SMALL, "--device=cpu")
    assert (status, omitted(report)) == (0, ["alpha", "weight scales other than 1"])
    for line in ('operands = [["nvfp4", "bf16"]]', 'outputs = ["f32"]', "max_l = 1", "max_n = 16"):
        assert line in report["contract"]


@pytest.mark.parametrize(
    ("parameters", "body", "diagnosis"),
    [
        ("", "return linear(x, weight, weight_scales).T", r"returned the shape \[\d, \d\], not \[N, M\] = "),
        ("", "return linear(x, weight, weight_scales).double()", "returned torch.float64, not torch.float16; a result"),
        (", out", "out[:2] = linear(x, weight, weight_scales)[:2]", "token 2 is never written"),
        (", out", "weight[0, 0] ^= 1; out.copy_(linear(x, weight, weight_scales))", "it changes its input a"),
    ],
)
def test_a_faulty_function_is_told_why(check, parameters, body, diagnosis):
    status, report = check(f"def fp4check_gemv(x, weight, weight_scales{parameters}):\n    {body}", "--fail-fast")
    assert status == 1
    assert re.search(diagnosis, report["findings"][0]["diagnosis"]), report


@pytest.mark.parametrize(
    ("weights", "diagnosis"),
    [
        ("(values * scales * alpha).bfloat16()", "each weight times alpha is rounded to bf16"),
        ("values.bfloat16() * (scales * alpha).bfloat16()", "each scale times alpha is rounded to bf16"),
        ("values * (scales * alpha).bfloat16()", "each scale times alpha is rounded to bf16"),
    ],
)
def test_weights_that_are_dequantised_with_alpha_are_named(check, weights, diagnosis):
    source = f"""
fp4check_contract["operands"] = [["nvfp4", "bf16"]]
def fp4check_gemv(x, weight, weight_scales, alpha):
    values = linear(torch.eye(x.shape[1]), weight, torch.ones_like(weight_scales), output="f32").T
    scales = weight_scales.float().repeat_interleave(16, 1)
    return (x.double() @ ({weights}).double().T).to(x.dtype)
"""
    status, report = check(source, "--fail-fast")
    assert status == 1
    assert report["findings"][0]["diagnosis"].startswith(diagnosis)
    assert check(source + "fp4check_contract['accumulate'] = 'bf16'")[0] == 0


def test_a_finding_of_one_pair_is_saved_loaded_and_replayed(check, fp4check):
    status, report = check(
        """
def fp4check_gemv(x, weight, weight_scales, alpha):
    return linear(x[:1].expand_as(x) if x.dtype == torch.bfloat16 else x, weight, weight_scales, alpha)
""",
        "--fail-fast",
    )
    (finding,) = report["findings"]
    assert (status, finding["operands"], finding["shape"]) == (1, ["nvfp4", "bf16"], {"m": 1, "k": 16, "l": 1, "n": 2})
    call = package.load_case(fp4check.folder / finding["case"]).calls[-1]
    assert (call.output, call.sfb, call.b.shape) == ("bf16", None, (2, 16, 1))
    settings = {name: getattr(call, name) for name in ("alpha", "output", "k", "n", "operands")}
    np.testing.assert_array_equal(
        package.reference_gemv(call.a, call.b, call.sfa, **settings), call.expected, strict=True
    )
    assert fp4check("replay", finding["case"], "kernel.py").returncode == 1


def test_a_library_of_many_modules_is_restarted_less_often(fp4check):
    def starts_with(modules):
        source = f"""
import os, sys
sys.modules.update({{f"library_{{i}}": os for i in range({modules})}})
with open("starts-{modules}", "a") as log:
    print(file=log)

def fp4check_gemv(x, weight, weight_scales):
    return os.abort() if len(weight) % 4 and x.shape[1] > 64 else linear(x, weight, weight_scales)
"""
        status, report = fp4check.report("check", fp4check.write("k.py", HEAD + source), "--fail-fast")
        assert (status, report["findings"][0]["property"]) == (1, "crash")
        return len((fp4check.folder / f"starts-{modules}").read_text())

    assert starts_with(2000) < 0.75 * starts_with(0)


def test_prepare_is_outside_the_timing(fp4check):
    text = """
def fp4check_prepare(weight, weight_scales):
    time.sleep(0.2)
    return weight.clone(), weight_scales.clone()

def fp4check_gemv(x, prepared):
    return linear(x, *prepared)
"""
    file = fp4check.write("kernel.py", HEAD + text)
    done = fp4check("bench", file, "--shape", SMALL, "--runs", 3, "--operands", "nvfp4,bf16", "--json", "-")
    assert done.returncode == 0, done
    (measurement,) = json.loads(done.stdout)["kernels"][0]["timings"]
    assert 0 < measurement["median_us"] < 200_000


def test_fuzz_keeps_to_the_type_that_each_pair_returns(fp4check):
    status, report = fp4check.report("fuzz", fp4check.examples / "linear.py", "--cases", 300, "--device", "cpu")
    assert (status, report["findings"]) == (0, [])
    assert report["cases"] >= 300


def test_a_callable_and_its_prepare_travel_together_and_show_their_traceback(tmp_path):
    layers = []

    def load(weight):
        layers.append(weight)
        return {}["absent"] if len(weight) > 2 else None

    def linear(x, weight, weight_scales):
        return package.reference_linear(x, layers[-1], weight_scales)

    contract = {"operands": [["mxfp4", "bf16"]], "outputs": ["bf16"], "max_n": np.int64(4), "max_l": 1}
    with pytest.raises(AssertionError, match=r"(?s)its prepare raised KeyError.*M = 3,.*in load\n") as raised:
        package.assert_correct(
            linear,
            prepare=load,
            contract=contract,
            device="cpu",
            shapes=[(5, 64, 1, 3)],
            out=tmp_path,
            flags=["--fail-fast"],
        )
    assert all(Path(word).exists() for word in shlex.split(re.search("fp4check replay (.*)", str(raised.value))[1]))


def test_an_unknown_parameter_exits_2(fp4check):
    done = fp4check("check", fp4check.write("k.py", "def fp4check_gemv(x, weight, weight_scale): pass"))
    assert done.returncode == 2
    assert "`weight_scale`, which fp4check cannot give. Is it `weight_scales`?" in " ".join(done.stderr.split())


def test_the_kind_of_a_callable_follows_from_its_parameters():
    import torch

    class Layer(torch.nn.Module):
        def forward(self, x, weight):
            return x, weight

    assert names_its_tensors(Layer())
    assert NamedFunction(Layer(), KERNEL_NAMES, "it")({"x": 1, "weight": 2, "alpha": 3}) == (1, 2)
    assert names_its_tensors(lambda x, prepared: None)
    assert names_its_tensors(torch.no_grad()(lambda x, weight: None))
    unpacks = functools.wraps(lambda x, weight: None)(lambda data: None)
    for contest_kernel in (unpacks, lambda x: None, lambda *arguments, **named: None, torch.ops.aten.add, max):
        assert not names_its_tensors(contest_kernel)
        require_one_argument(contest_kernel)
    with pytest.raises(SignatureError, match=r"takes \(x, w\). Name `x` and `weight`"):
        require_one_argument(lambda x, w: None)


def test_a_contracts_value_of_another_type_is_named():
    with pytest.raises(TypeError, match=re.escape("the contract's 'outputs' cannot be read: it holds {'f16'}")):
        contract_text({"outputs": {"f16"}})


def test_the_readmes_test_passes_on_the_examples_library(fp4check, monkeypatch):
    library = "def fp4_linear(x, weight, scales, global_scale):\n"
    library += "    return scaled_linear(x, dequantise(weight, scales), global_scale)"
    fp4check.write("my_library.py", f"from linear import dequantise, scaled_linear\n{library}")
    readme = (fp4check.examples.parent / "README.md").read_text()
    fp4check.write("readme.py", re.search(r"```python\n(.*?)```", readme, re.S)[1])
    for folder in (fp4check.folder, fp4check.examples):
        monkeypatch.syspath_prepend(folder)
    readme_test, reports, assert_correct = __import__("readme"), [], package.assert_correct
    quick = {"device": "cpu", "shapes": [(33, 80, 1, 9)]}
    monkeypatch.setattr(
        package, "assert_correct", lambda *kernel, **more: reports.append(assert_correct(*kernel, **more | quick))
    )
    readme_test.test_linear()
    assert [report["verdict"] for report in reports] == ["pass"]
