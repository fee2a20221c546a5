"""Kernels that compile or tune themselves for each shape, which here is a short sleep."""

import re

KERNEL = """
import time, fp4check
fp4check_contract = {{"device": "cpu", "operands": {operands}, "max_n": 16, "max_l": 1, "max_m": 512, "max_k": 4608}}
tuned = set()

def fp4check_gemv(x, weight, weight_scales, alpha):
    n, m, k = len(x), len(weight), x.shape[1]
    if (key := ({key})) not in tuned:
        tuned.add(key)
        time.sleep(0.15)
        with open("tuned.txt", "a") as log:
            print(key, file=log)
    with open("tokens.txt", "a") as log:
        print(n, file=log)
    {fault}
    return fp4check.reference_linear(x, weight, weight_scales, alpha=float(alpha))
"""


def check(fp4check, *words, key="m, k, n, x.dtype, weight_scales.dtype", operands=(("nvfp4", "bf16"),), fault=""):
    """Returns the command's result, and how often the kernel tuned itself."""
    done = fp4check("check", fp4check.write("k.py", KERNEL.format(key=key, operands=operands, fault=fault)), *words)
    return done, len((fp4check.folder / "tuned.txt").read_text().splitlines())


def test_few_shapes_still_get_every_code_and_every_number_of_tokens(fp4check):
    pairs = [(a, b) for a in ("nvfp4", "mxfp4") for b in ("f16", "bf16")]
    done, tunings = check(fp4check, key="m, k, x.dtype, weight_scales.dtype", operands=pairs)
    assert done.returncode == 0, done
    assert "tunes itself for each shape, so the plan kept to 16 shapes, with many N at each" in done.stdout
    assert "32 of 32 codes by operand and nibble; 127 sfa bytes; 81 E8M0 codes" in done.stdout
    assert set(range(1, 17)) <= set(map(int, (fp4check.folder / "tokens.txt").read_text().split()))
    assert tunings <= 30  # Four and a half minutes at 9 s each.


def test_a_fault_is_found_and_shrunk_on_few_shapes(fp4check):
    done, tunings = check(fp4check, fault="x = x[[token % 8 for token in range(n)]]")
    assert done.returncode == 1, done
    assert "so the plan kept to 16 shapes;" in done.stdout
    assert re.search(r"equivalence: at 1x16x1x9, ", done.stdout), done.stdout
    assert tunings <= 33


def test_a_given_shape_alone_is_tuned_for(fp4check):
    done, tunings = check(fp4check, "--shape", "5x64x1x3")
    assert (done.returncode, "not tried" in done.stdout) == (0, False), done
    assert tunings == 2  # Once to learn the type that it returns, and once in the process that is checked.


def test_a_kernel_that_compiles_for_classes_of_shapes_gets_the_whole_plan(fp4check):
    done, tunings = check(fp4check, key="m == 1, n == 1, k % 64 == 0")
    assert (done.returncode, "not tried" in done.stdout) == (0, False), done
    assert "16 residues of K mod 256" in done.stdout
    assert tunings > 4
