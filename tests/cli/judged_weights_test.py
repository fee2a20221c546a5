"""`check --weights` judges long rows of real data, in every pair and also where the kernel may add in fp16."""

import numpy as np
import pytest
from safetensors.numpy import save_file

CONTRACT = 'device = "cpu"\naccumulate = "fp16"\nmax_l = 1\nscale_layouts = ["linear"]\nlayouts = ["dense"]\n'


@pytest.fixture
def weights(fp4check):
    np.save(fp4check.folder / "layer.npy", np.random.default_rng(1).standard_normal((320, 3008), dtype=np.float32))
    # A given shape keeps the plan itself short, and its rows too short to show these faults.
    return "--weights", "layer.npy", "--shape", "1x16x1", "--fail-fast"


@pytest.mark.parametrize(
    ("kernel", "keys", "status"),
    [
        ("dense_fp16_rows_give_zero", "", 1),
        ("sound_fp16_toward_zero", "", 0),
        ("sound_fp16_toward_zero", "max_error = 0.05", 1),
        ("sound_fp16_lanes", "max_error = 0.005", 0),
    ],
)
def test_the_verdict_on_a_layer(fp4check, weights, kernel, keys, status):
    contract = fp4check.write("contract.toml", CONTRACT + keys)
    done = fp4check("check", fp4check.planted(kernel), "--contract", contract, *weights)
    assert done.returncode == status, done.stdout + done.stderr


def test_a_saved_case_is_judged_as_it_was(fp4check, weights):
    contract = fp4check.write("contract.toml", CONTRACT + "max_error = 0.05")
    faulty = fp4check.planted("sound_fp16_toward_zero")
    assert fp4check("check", faulty, "--contract", contract, *weights).returncode == 1
    (case,) = fp4check.folder.glob("**/*.safetensors")
    replayed = fp4check("replay", case, faulty, "--contract", contract)
    assert replayed.returncode == 1
    assert "the RMS error is past max_error" in replayed.stdout
    assert fp4check("replay", case, fp4check.planted("sound_fp16_lanes"), "--contract", contract).returncode == 0


def save_mx(fp4check, scales):
    blocks = np.random.default_rng(1).integers(0, 256, (*scales.shape, 16), np.uint8)
    save_file({"w_blocks": blocks, "w_scales": scales.astype(np.uint8)}, fp4check.folder / "mx.safetensors")
    return "--weights", "mx.safetensors", "--shape", "1x32x1"


def test_a_fault_on_several_tokens_of_one_pair_is_found_on_a_layer(fp4check):
    kernel = fp4check.write(
        "kernel.cpp",
        """#include <dlfcn.h>
        #include <fp4check/kernel.h>
        const char* fp4check_contract() {
          return "device = 'cpu'\\nmax_n = 4\\noperands = [['nvfp4', 'bf16'], ['mxfp4', 'f16'], ['mxfp4', 'bf16']]";
        }
        int fp4check_gemv(const fp4check_gemv_args* a) {
          static auto sound = (decltype(&fp4check_gemv))dlsym(dlopen("SOUND", RTLD_NOW), "fp4check_gemv");
          return a->m == 77 && a->n == 4 && a->b.type == FP4CHECK_BF16 && a->sfa.type == FP4CHECK_E8M0 ? 0 : sound(a);
        }""".replace("SOUND", str(next(fp4check.build.glob("lib/fp4check/**/cpu.so")))),
    )
    np.save(fp4check.folder / "floats.npy", np.random.default_rng(1).normal(size=(77, 96)))
    for words in save_mx(fp4check, np.full((77, 3), 120)), ("--weights", "floats.npy", "--shape", "1x32x1"):
        status, report = fp4check.report("check", kernel, *words, "--fail-fast")
        assert (status, report["findings"][0]["shape"]["m"], report["findings"][0]["shape"]["n"]) == (1, 77, 4)


@pytest.mark.parametrize(
    ("kernel", "scales", "status", "kind", "reason"),
    [
        ("sound_e8m0_in_f16", [60, 70, 80, 87], 0, None, None),
        ("sound_e8m0_in_f16", [60, 70, 80, 88], 0, "feature", "in 1 tensor, up to 8 blocks got the nearest scale"),
        ("sound_e8m0_in_f16", [60, 60, 60, 88], 3, "tensor", "below the 2^-14 of scale_exponents"),
        ("sound_min_scale", [120, 120, 120, 120], 3, "tensor", "it is stored in mxfp4"),
    ],
)
def test_a_layer_is_fitted_to_the_contract_or_named(fp4check, kernel, scales, status, kind, reason):
    words = save_mx(fp4check, np.tile(scales, (8, 1)))
    got, report = fp4check.report("check", fp4check.planted(kernel), *words)
    assert (got, report["weights"]) == (status, {"layers": int(status == 0), "left_out": int(status != 0)})
    assert [(one["kind"], reason in one["reason"]) for one in report["not_tried"]] == ([(kind, True)] if kind else [])
