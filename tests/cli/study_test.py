"""`study` and `--weights` as a user meets them."""

import csv
import json
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

FORMULA = '=SUM(A1), "x"'


def test_a_study_tells_the_ways_of_adding_apart_and_splits_the_error(fp4check):
    rng = np.random.default_rng(1)
    weights = {FORMULA: rng.normal(size=(300, 1000)).astype(np.float32), "other": np.ones((4, 1000), np.float16)}
    save_file(weights, fp4check.folder / "model.safetensors")
    np.save(fp4check.folder / "x.npy", rng.normal(size=(2, 1000)))
    data = ("--weights", "model.safetensors", "--vector", "x.npy", "--tensor", "=*")
    done = fp4check("study", "cpu", *data, "--json", "study.json", "--csv", "study.csv")
    study = json.loads((fp4check.folder / "study.json").read_text())
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, study["conclusion"][0])
    kernels = {kernel["name"].removeprefix("model: "): kernel for kernel in study["kernels"]}
    assert kernels.pop("cpu")["behaves_like"] == "fp32"
    assert all(kernel["behaves_like"] == name for name, kernel in kernels.items())
    assert all(point["errors"]["outside_bound"] == 0 for kernel in kernels.values() for point in kernel["points"])

    # NVFP4 keeps a Gaussian value to 9.5%, and both factors lose that. fp16 rounds to 2^-11 / sqrt(3) at the most.
    fp32, fp16 = kernels["fp32"]["typical"], kernels["fp16 throughout"]["typical"]
    assert (fp32["outputs"], sum(fp32["histogram"])) == (600, 600)
    assert fp32["quantisation_error"] == pytest.approx(0.095 * 2**0.5, rel=0.15)
    assert fp16["quantisation_error"] == pytest.approx(fp32["quantisation_error"], rel=0.01)
    assert 2**-12 / 3**0.5 < fp32["rounding_error"] < 2**-11 / 3**0.5
    assert fp32["median_ulps"] == pytest.approx(0.25, abs=0.04)
    assert fp32["arithmetic_error"] < 1e-6 < 1e-4 < fp16["arithmetic_error"] < 1e-2

    # MXFP4 keeps it to 11.5%, and MXFP8 to 2.9% where the recipe clips.
    costs = {(cost["weights"], cost["activations"]): cost["error"] for cost in study["formats"]}
    assert [costs[kind, None] for kind in ("nvfp4", "mxfp4", "mxfp8")] == pytest.approx([0.095, 0.115, 0.029], rel=0.1)
    assert costs["nvfp4", "nvfp4"] == pytest.approx(fp32["quantisation_error"], rel=0.05)
    assert "quantising the weights and the activations to NVFP4" in study["conclusion"][0]

    # 256 * 256 is the first product past 65504. 128 terms of 576 are too.
    assert kernels["fp32"]["overflow"]["least_scale_product"] is None
    assert [kernels["fp16 throughout"]["overflow"][key] for key in ("least_scale_product", "least_k")] == [65536, 256]
    assert kernels["fp16 per block"]["overflow"]["least_k"] is None

    with open(fp4check.folder / "study.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 5 * len(kernels["fp32"]["points"])
    assert (rows[0]["setting"], rows[0]["k"], rows[0]["reason"]) == ("'" + FORMULA, "1000", "")


def test_check_finds_a_fault_that_only_the_weights_reach(fp4check):
    sound = (fp4check.examples / "kernel.cpp").read_text().replace("int fp4check_gemv(", "static int sound(")
    fault = "int fp4check_gemv(const fp4check_gemv_args* a) { return a->m == 777 && a->k == 1008 ? 0 : sound(a); }"
    np.save(fp4check.folder / "w.npy", np.random.default_rng(1).normal(size=(777, 1001)).astype(np.float32))
    words = ("--shape", "1x16x1", "--weights", "w.npy", "--fail-fast")
    status, report = fp4check.report("check", fp4check.write("kernel.cpp", sound + fault), *words)
    assert (status, report["findings"][0]["shape"]) == (1, {"m": 777, "k": 1008, "l": 1})
    status, report = fp4check.report("check", "cpu", *words)
    assert (status, report["weights"]) == (0, {"layers": 1, "left_out": 0})


def test_a_study_names_the_quantised_weights_that_it_cannot_read(fp4check):
    name = "<b>up</b>_blocks"
    packed = {name: np.ones((2, 4, 2, 24), np.uint8), "<b>up</b>_scales": np.ones((2, 4, 2), np.uint8)}
    save_file(packed | {"head": np.ones((4, 32), np.float32)}, fp4check.folder / "model.safetensors")
    words = ("study", "--weights", "model.safetensors", "--json", "s.json", "--html", "s.html", "--csv", "s.csv")
    for more, status in [((), 3), (("--allow-partial",), 0)]:
        done = fp4check(*words, *more)
        assert (done.returncode, f"{name}: it looks like quantised weights" in done.stdout) == (status, True)
        (omission,) = json.loads((fp4check.folder / "s.json").read_text())["not_tried"]
        assert (omission["kind"], omission["name"]) == ("tensor", name)
    assert "&lt;b&gt;up&lt;/<wbr>b&gt;_blocks" in (fp4check.folder / "s.html").read_text()
    with open(fp4check.folder / "s.csv", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["setting"], row["reason"]) == (name, omission["reason"])


def test_a_study_of_an_mx_checkpoint_with_bf16_tokens(fp4check):
    rng = np.random.default_rng(1)
    mx = {"mx_blocks": rng.integers(0, 256, (200, 8, 16), np.uint8), "mx_scales": np.full((200, 8), 120, np.uint8)}
    nv = {"nv.weight": np.ones((4, 8), np.uint8), "nv.weight_scale": np.ones((4, 1), np.uint8)}
    save_file(mx | nv | {"nv.weight_scale_2": np.ones(1, np.float32)}, fp4check.folder / "model.safetensors")
    keys = 'operands = [["mxfp4", "bf16"]]\naccumulate = "bf16"\noutputs = ["bf16"]\nmax_n = 2\nn_multiple = 2\n'
    contract = fp4check.write("c.toml", keys + "k_multiple = 32\nmax_k = 2048")
    words = ("--contract", contract, "--weights", "model.safetensors")
    done = fp4check("study", fp4check.planted("sound_bf16_by_block"), *words, "--json", "study.json")
    study = json.loads((fp4check.folder / "study.json").read_text())
    kernel = study["kernels"][0]
    assert (done.returncode, kernel["operands"], kernel["output"]) == (3, ["mxfp4", "bf16"], "bf16")
    assert (kernel["behaves_like"], kernel["typical"]["outputs"]) == ("bf16 throughout", 200)
    assert all(point["errors"]["outside_bound"] == 0 for point in kernel["points"] if point["errors"])
    assert 2**-9 < kernel["typical"]["arithmetic_error"] < 2**-6
    assert re.search(r"by_block\S* +bf16 +bf16 throughout", done.stdout)
    assert "as stored in MXFP4 and with bf16 activations" in study["conclusion"][0]
    assert [(cost["stored"], cost["activations"]) for cost in study["formats"] if cost["weights"] == "mxfp4"] == [
        (True, kind) for kind in ("nvfp4", "mxfp4", "mxfp8")
    ]
    (omission,) = study["not_tried"]
    assert (omission["name"], "stored in nvfp4" in omission["reason"]) == ("nv.weight", True)


def test_a_vector_of_another_length_is_refused(fp4check):
    np.save(fp4check.folder / "w.npy", np.ones((4, 32), np.float32))
    np.save(fp4check.folder / "x.npy", np.ones(4, np.float32))
    done = fp4check("study", "--weights", "w.npy", "--vector", "x.npy")
    assert (done.returncode, "has 4 elements, and the tensor w has K = 32" in done.stderr) == (2, True)
