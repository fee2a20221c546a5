"""Every built-in GPU kernel passes the default check, from its sm_90 and from its sm_100a PTX."""

import json

import pytest

FAMILIES = ["strided", "table", "vector", "pipelined", "persistent", "exact", "tokens"]


# The first is what plain ./run does where there is no GPU.
@pytest.mark.parametrize(
    ("flags", "architecture"), [([], "sm_100a"), (["--device", "emulated", "--arch", "sm_90"], "sm_90")]
)
def test_all_pass(fp4check, flags, architecture):
    fp4check.environment["CUDA_VISIBLE_DEVICES"] = ""
    done = fp4check("check", *flags, "--json", "report.json")
    assert done.returncode == 0, done.stdout + done.stderr
    kernels = json.loads((fp4check.folder / "report.json").read_text())["kernels"]
    emulated = [kernel for kernel in kernels if kernel["device"] == "emulated"]
    assert [kernel["name"] for kernel in emulated] == FAMILIES
    assert ("is emulated, since" in done.stdout) == (not flags)
    for kernel in emulated:
        assert (kernel["device_name"], kernel["findings"]) == (f"an emulated {architecture}", [])
        assert kernel["cases"] > 3500
        assert kernel["reach"]["reached_blocks"] > kernel["reach"]["blocks"] * 2 / 3
    # `table` fills 64 KB in each of its blocks.
    assert {"m": 1, "k": 16, "l": 65537} in emulated[1]["shapes_left_out"]
