"""PyTorch extensions, Triton kernels and library calls, with no GPU."""

import re
from pathlib import Path

import pytest

KERNELS = Path(__file__).with_name("emulated")
FEW_SHAPES = ("--shape", "5x96x1", "--shape", "33x1056x1")


@pytest.fixture
def check(fp4check, tmp_path_factory):
    fp4check.environment["FP4CHECK_CACHE"] = str(tmp_path_factory.getbasetemp() / "cache")
    fp4check.folder = tmp_path_factory.getbasetemp()  # A build is cached for its working folder.

    def run(name, fault, *flags):
        fp4check.environment["FAULT"] = fault
        status, report = fp4check.report("check", KERNELS / name, "--device", "emulated", "--fail-fast", *flags)
        faults = [finding["diagnosis"] for finding in report["findings"] if finding["in_contract"]]
        return status, report, "\n".join([*faults, report["reason"] or ""])

    return run


def test_a_sound_extension_passes_on_streams_and_in_graphs(check):
    status, report, text = check("extension.py", "", *FEW_SHAPES)
    assert (status, report["device"]) == (0, "emulated"), text


@pytest.mark.parametrize(
    ("fault", "diagnosis"),
    [
        ("race", r"a race: one thread writes shared memory at cuda.cu:\d+"),
        ("unwritten", r"reads an allocation that nothing wrote at cuda.cu:\d+"),
        ("short", r"past the end of an allocation at cuda.cu:\d+"),
        ("early", r"an operator of PyTorch writes an allocation, and with nothing to order their streams"),
    ],
)
def test_a_faulty_extension(check, fault, diagnosis):
    status, _, text = check("extension.py", fault, *FEW_SHAPES)
    assert status == 1
    assert re.search(diagnosis, text), text


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("built_in_linear.py", ["5x46x2x3", "33x4448x1x19"]), ("linear_refusals.py", ["2x32x1"])],
)
def test_the_built_in_linear_layer(check, name, shapes):
    status, _, text = check(name, "", *(f"--shape={shape}" for shape in shapes))
    assert status == 0, text


def test_each_configuration_of_a_triton_kernel_is_checked(fp4check, check):
    status, report, text = check("tuned_triton.py", "", *FEW_SHAPES)
    assert (status, report["tunings"]) == (0, 3), text

    status, report, text = check("tuned_triton.py", "step", *FEW_SHAPES)
    assert status == 1
    assert "configuration was tile: 512" in text
    assert fp4check("replay", report["findings"][0]["case"], KERNELS / "tuned_triton.py").returncode == 1


def test_the_configurations_of_a_kernel_for_many_tokens_are_checked(check):
    status, _, text = check("two_tuners.py", "256")
    assert status == 1
    assert "configuration was tile: 256" in text


def test_a_triton_kernel_that_does_not_build_is_named(fp4check, check):
    source = (KERNELS / "tuned_triton.py").read_text().replace("(64, 128, 512)", "(96,)")
    status, _, text = check(fp4check.folder / fp4check.write("odd_tile.py", source), "")
    assert status == 3
    assert re.search(r"kernel gemv at odd_tile.py:\d+ did not build: .*power of 2.*tile=96", text, re.DOTALL), text


def test_triton_compiles_a_source_that_is_given_by_keyword(fp4check, check):
    ahead_of_time = """
@triton.jit
def idle(n):
    pass

triton.compile(src=triton.compiler.ASTSource(idle, {"n": "i32"}))
"""
    source = (KERNELS / "tuned_triton.py").read_text() + ahead_of_time
    status, _, text = check(fp4check.folder / fp4check.write("ahead.py", source), "", "--shape", "2x32x1")
    assert status == 0, text


def test_operators_take_numbers_for_tensors(check):
    status, _, text = check("operators.py", "", *FEW_SHAPES)
    assert status == 0, text


def test_a_triton_kernel_that_compiles_for_each_k_gets_few_shapes(fp4check, check):
    source = (KERNELS / "tuned_triton.py").read_text().replace('(do_not_specialize=["k"])', "")
    source = source.replace("k, masks", "k: tl.constexpr, masks").replace("(64, 128, 512)", "(128, 256)")
    status, report, text = check(fp4check.folder / fp4check.write("each_k.py", source), "")
    assert status == 0, text
    assert "sweeps of sizes" in [omission["name"] for omission in report["not_tried"]]


def test_a_module_that_is_loaded_through_the_driver(check):
    status, _, text = check("driver_calls.py", "", "--shape", "2x32x1")
    assert status == 0, text


def test_a_triton_load_without_a_mask(check):
    status, _, text = check("tuned_triton.py", "unmasked", *FEW_SHAPES)
    assert status == 1
    lines = (KERNELS / "tuned_triton.py").read_text().splitlines()
    calls = ("return tl.load(", "return load_bytes(", "= load_codes(")
    places = [f"tuned_triton.py:{number}" for call in calls for number, line in enumerate(lines, 1) if call in line]
    assert f"reads past the end of a at {' from '.join(places)} (" in text


def test_the_reference_stands_in_for_scaled_mm(check):
    shapes = ("--shape", "144x96x1x3", "--shape", "48x256x1x2")
    status, report, text = check("scaled_mm.py", "", *shapes)
    assert (status, report["stand_ins"]) == (0, ["scaled_mm", "torch._scaled_mm"]), text
    assert check("scaled_mm.py", "order", *shapes)[0] == 1
    assert "divisible by 16" in check("scaled_mm.py", "ragged", "--shape", "5x64x1")[2]


def test_a_large_size_of_very_many_operators_is_left_out(fp4check):
    source = (
        "def custom_kernel(data):\n    for batch in data[-1].unbind(2):\n        batch.zero_()\n    return data[-1]\n"
    )
    status, report = fp4check.report(
        "check", fp4check.write("k.py", source), "--device", "emulated", "--shape", "128x256x65536"
    )
    assert (status, report["shapes_left_out"]) == (3, [{"m": 128, "k": 256, "l": 65536}])


def test_what_cannot_be_run_is_named(fp4check):
    source = "import torch\ndef fp4check_gemv(x, weight):\n    torch.cuda.cudart().cudaHostRegister(0, 0, 0)\n"
    status, report = fp4check.report("check", fp4check.write("k.py", source), "--device", "emulated")
    assert (status, report["reason"]) == (3, "the emulator cannot run a call of cudaHostRegister")
