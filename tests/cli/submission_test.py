"""Contest-format files, on CPU tensors. submission_gpu_test.py runs the same ones on a GPU."""

import os
import py_compile
import re
from pathlib import Path

import pytest

SOUND = """
import torch
from task import input_t, output_t
from utils import make_match_reference

print('{"not": "a report"')
check_implementation = make_match_reference(None, rtol=1e-3, atol=1e-3)

def real(packed, scales):
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=packed.device)
    codes = packed.view(torch.uint8).long()
    values = torch.cat([magnitudes, -magnitudes])[torch.stack([codes & 15, codes >> 4], 2).flatten(1, 2)]
    return values * scales.float().repeat_interleave(16, 1)[:, : values.shape[1]]

def untiled(tiles, rows, blocks):
    plain = tiles.view(torch.uint8).permute(2, 1, 0, 4, 3, 5).flatten(0, 2).flatten(1, 2)
    return plain[:rows, :blocks].view(torch.float8_e4m3fn)

def gemv(a, b, sfa, sfb):
    return (real(a, sfa) * real(b[:1], sfb[:1])).sum(1, keepdim=True).half()

def custom_kernel(data: input_t) -> output_t:
    print("noise")
    a, b, sfa, sfb, sfa_permuted, sfb_permuted, c = data
"""

CACHE = """
    key = (b.data_ptr(), b.shape, b._version)
    return gemv(a, vars(custom_kernel).setdefault(str(key), b.clone()), sfa, sfb)
"""


@pytest.fixture
def device():
    return "cpu"


@pytest.fixture
def check(fp4check, device):
    def run(text):
        file = fp4check.write("submission.py", text)
        return fp4check.report("check", file, "--device", device, "--shape", "256x128x2")

    return run


@pytest.mark.parametrize(
    "body",
    [
        "return gemv(a, b, sfa, sfb)",
        "return c.copy_(gemv(a, b, untiled(sfa_permuted, *sfa.shape[:2]), untiled(sfb_permuted, *sfb.shape[:2])))",
    ],
)
def test_a_sound_submission_passes(check, body):
    status, report = check(f"{SOUND}    assert __import__('sys').dont_write_bytecode\n    {body}")
    assert (status, report["findings"]) == (0, [])
    assert report["cases"] > 100


@pytest.mark.parametrize(
    ("body", "diagnosis"),
    [
        ("    return gemv(a.view(torch.uint8) & 15, b, sfa, sfb)", "high nibbles"),
        (CACHE, "earlier call's b"),
        ("    return c", "no output is ever written"),
        ("    raise ValueError('no')", "it raised ValueError: no (line 25)"),
        ("    return gemv(a, b, sfa, sfb)[:, 0]", "it returned torch.float16 [128, 1]"),
    ],
)
def test_a_faulty_submission_has_one_finding(check, body, diagnosis):
    status, report = check(SOUND + body)
    assert (status, len(report["findings"])) == (1, 1), report
    assert diagnosis in report["findings"][0]["diagnosis"]


def test_a_failed_import_exits_3(check):
    status, report = check("import torch\nimport no_such_module")
    assert status == 3
    assert "No module named 'no_such_module' (line 2)" in report["reason"]


@pytest.mark.parametrize(("call", "status"), [("fail()", 3), ("def custom_kernel(data):\n    fail()", 1)])
def test_an_error_comes_with_the_users_part_of_its_traceback(fp4check, device, call, status):
    fp4check.write(
        "helper.py",
        "def fail():\n    try:\n        1 / 0\n    except Exception as error:\n"
        "        raise ValueError('first\\n' + 'long ' * 300 + 'last') from error\n",
    )
    file = fp4check.write("submission.py", "from helper import fail\n" + call)
    done = fp4check("check", file, "--device", device, "--shape", "128x64x1", "--fail-fast")
    frames = [(Path(path).name, int(line)) for path, line in re.findall(r'File "(.*)", line (\d+)', done.stdout)]
    assert frames == [("helper.py", 3), ("submission.py", 2 + call.count("\n")), ("helper.py", 5)], done.stdout
    assert (done.returncode, "long last" in done.stdout) == (status, True)


USES_THE_CONTESTS_MODULES = """
import torch, fp4check
from reference import ceil_div, check_implementation, generate_input, ref_kernel, sf_vec_size, to_blocked
from utils import DeterministicContext, verbose_allequal

data = a, b, sfa, sfb, sfa_permuted, sfb_permuted, c = generate_input(m=256, k=320, l=2, seed=1)
assert (a.shape, a.stride(), sfb.shape) == ((256, 160, 2), (160, 1, 256 * 160), (128, ceil_div(320, sf_vec_size), 2))
assert (sfa_permuted.shape, sfa_permuted.stride()) == ((32, 4, 2, 4, 5, 2), (16, 4, 2560, 1, 512, 5120))
swizzled = fp4check.swizzle(sfa)[:, 1]
assert verbose_allequal(to_blocked(sfa[:, :, 1]), swizzled)[0]
assert verbose_allequal(sfa_permuted[..., 1].permute(2, 4, 0, 1, 3).flatten().cpu(), swizzled)[0]
answer = ref_kernel(data).clone()
assert check_implementation(data, answer)[0] and not check_implementation(data, 1.01 * answer)[0]

def custom_kernel(data):
    with DeterministicContext():
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()
    return ref_kernel(data)
"""


def test_the_contests_modules_are_supplied(check):
    status, report = check(USES_THE_CONTESTS_MODULES)
    assert (status, report["findings"]) == (0, []), report


def test_the_users_own_utils_comes_first_and_is_read_from_its_source(check, fp4check):
    utils = fp4check.folder / fp4check.write("utils.py", "set_seed = 0x0F")
    saved = utils.stat()
    py_compile.compile(utils, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    utils.write_text("set_seed = 0xFF")
    os.utime(utils, ns=(saved.st_atime_ns, saved.st_mtime_ns))
    status, report = check(
        SOUND + "    from utils import set_seed\n    return gemv(a.view(torch.uint8) & set_seed, b, sfa, sfb)"
    )
    assert (status, report["findings"]) == (0, []), report


def test_a_path_that_needs_another_gpu_is_no_fault_and_hides_none(check):
    status, report = check(SOUND + "    raise RuntimeError('FP4 needs compute capability 10.0')")
    assert status == 3
    assert "compute capability" in report["reason"]
    late = "    if c.shape == (256, 1, 2) and sfa.float().max() == 2:\n        import no_such_module\n"
    status, report = check(SOUND + late + "    return gemv(a.view(torch.uint8) & 15, b, sfa, sfb)")
    assert (status, len(report["findings"])) == (1, 1)
    assert "no_such_module" in report["reason"]


def test_a_file_without_the_function_exits_2(fp4check, device):
    done = fp4check("check", fp4check.write("other.py", "x = 1"), "--device", device)
    assert done.returncode == 2
    assert "no function custom_kernel" in done.stderr


def test_missing_pytorch_is_explained(check, fp4check):
    (fp4check.folder / "site").mkdir()
    fp4check.write("site/torch.py", "raise ImportError('gone')")
    fp4check.environment["PYTHONPATH"] = str(fp4check.folder / "site")
    status, report = check(SOUND + "    return c")
    assert status == 3
    assert "needs PyTorch" in report["reason"]


def test_a_pytorch_without_the_fp4_type_is_explained(check, fp4check):
    (fp4check.folder / "site").mkdir()
    fp4check.write("site/sitecustomize.py", "import torch\ndel torch.float4_e2m1fn_x2")
    fp4check.environment["PYTHONPATH"] = str(fp4check.folder / "site")
    status, report = check(SOUND + "    return c")
    assert status == 3
    assert "needs PyTorch 2.8 or later" in report["reason"]
    assert "float4_e2m1fn_x2" in report["reason"]


GEMM = """
    assert c.shape == (len(a), len(b), 1) and c[..., 0].is_contiguous()
    tokens, weights = real(a, untiled(sfa_permuted, *sfa.shape[:2])), real(b, untiled(sfb_permuted, *sfb.shape[:2]))
    assert torch.equal(tokens, real(a, sfa))
    return (tokens[..., 0] @ weights[..., 0].T)[..., None]
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (GEMM, 0),
        (GEMM.replace("real(b, untiled(sfb_p", "real(b, untiled(sfb_permuted.flip(1), *sfb.shape[:2]))  #"), 1),
    ],
)
def test_the_tuple_of_the_gemm_task(fp4check, device, body, expected):
    file = fp4check.write("submission.py", SOUND + body)
    words = ("--contract", "contest-gemm", "--device", device, "--shape", "512x256x1x128", "--fail-fast")
    status, report = fp4check.report("check", file, *words)
    assert status == expected, report
    if expected:
        assert "sfa" in report["findings"][0]["diagnosis"]  # The task's sfb.
        assert fp4check("replay", report["findings"][0]["case"], file).returncode == 1


def test_the_supplied_reference_serves_the_gemm_task(fp4check, device):
    warm_up = "import reference\nassert reference.generate_input(128, 256, 64, 1, seed=1)[-1].shape == (128, 256, 1)\n"
    file = fp4check.write("submission.py", warm_up + "custom_kernel = reference.ref_kernel")
    done = fp4check("check", file, "--contract", "contest-gemm", "--device", device, "--shape", "256x256x1x128")
    assert done.returncode == 0, done.stdout
