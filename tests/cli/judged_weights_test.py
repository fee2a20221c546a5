"""`check --weights` judges long rows of real data, also where the kernel may add in fp16."""

import numpy as np
import pytest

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
