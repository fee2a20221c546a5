"""assert_correct and load_case. Each callable that reaches a worker costs a start of PyTorch, so they are few."""

import ast
import functools
import pickle
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import fp4check
from fp4check._callables import as_submission

ROOT = Path(__file__).parents[2]
MASK = 0xFF


class Unpicklable:
    """Like a Triton kernel."""

    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, number):
        return number + 1


increment = Unpicklable()


@functools.cache
def double(number):
    return 2 * number


def masked(number):
    return number & MASK


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FP4CHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FP4CHECK_PYTHON", "the caller's interpreter is used instead")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)


def test_a_sound_kernel_gives_its_report_and_leaves_nothing(tmp_path):
    report = fp4check.assert_correct("cpu", contract={"k_multiple": 32, "alpha": False}, shapes=[(3, 64, 2)], seed=7)
    assert (report["verdict"], report["device"]) == ("pass", "cpu")
    assert "k_multiple = 32" in report["contract"]
    assert not list((tmp_path / "tmp").iterdir())


def test_a_faulty_closure_shows_its_shrunk_case_and_keeps_what_replays_it(tmp_path):
    kept_bits = 0x0F

    def drops_high_nibbles(data):
        a, b, sfa, sfb = data[:4]
        return fp4check.reference_gemv(a.view(sys.modules["torch"].uint8) & kept_bits, b, sfa, sfb)

    with pytest.raises(AssertionError, match=r"(?s)high nibbles.*M = 128, K = 64, L = 1") as raised:
        fp4check.assert_correct(
            drops_high_nibbles, device="cpu", shapes=[(256, 128, 2)], out="o t", flags=["--fail-fast"]
        )
    case, kernel = map(Path, shlex.split(re.search("fp4check replay (.*)", str(raised.value))[1]))
    assert sorted((tmp_path / "o t").iterdir()) == sorted([case, kernel])
    assert fp4check.load_case(case).kernel == str(kernel)


def test_a_callable_that_raises_shows_its_traceback_and_a_command_that_replays_it(monkeypatch):
    def look_up(table):
        return table["absent"]

    with pytest.raises(AssertionError) as raised:
        fp4check.assert_correct(lambda data: look_up({}), device="cpu", shapes=[(128, 64, 1)], flags=["--fail-fast"])
    text = str(raised.value)
    assert re.findall(r'File "(.*)", line \d+, in (.*)', text) == [(__file__, "<lambda>"), (__file__, "look_up")]
    assert f"line {look_up.__code__.co_firstlineno + 1}, in look_up\n" in text
    assert 'return table["absent"]' in text

    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    done = subprocess.run(re.search("replay  (.*)", text)[1], shell=True, capture_output=True, text=True)
    assert (done.returncode, "KeyError: 'absent'" in done.stdout) == (1, True), done


@pytest.mark.parametrize("kind", ["function", "lambda", "partial"])
def test_a_callable_arrives_as_it_is_now(kind, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "MASK", 0x0F)
    step = increment
    kernel, expected = {
        "function": (masked, 0x0A),
        "lambda": (lambda number: step(double(masked(number))), 0x15),
        "partial": (functools.partial(lambda function, number: function(masked(number)), increment), 0x0B),
    }[kind]
    (tmp_path / "sent.py").write_text(as_submission(kernel, sys.modules[__name__]) + "print(custom_kernel(0xAA))")
    done = python("sent.py")
    assert done.stdout == f"{expected}\n", done.stderr


def test_an_operator_travels_by_its_name():
    import torch  # Not at the top, since every process that loads a callable imports this file.

    for operator in (torch.ops.aten.add, torch.ops.aten.add.Tensor):
        call = ast.parse(as_submission(operator, None)).body[-1].value
        assert pickle.loads(call.args[-1].value) is operator


def test_a_callable_that_cannot_travel_is_explained(tmp_path):
    with pytest.raises(TypeError, match="at the top level of a file"):
        fp4check.assert_correct(Unpicklable())
    assert not list((tmp_path / "tmp").iterdir())


SCRIPT = """
import fp4check, utils

def kernel(data):
    return utils.NAME

if __name__ == "__main__":
    open("sent.py", "w").write(fp4check._callables.as_submission(kernel, __import__("sys").modules[__name__]))
"""


@pytest.mark.parametrize(
    ("ending", "expected"), [("", "the caller's"), ("else:\n    fp4check.assert_correct(kernel)", "under `if __name__")]
)
def test_a_script_keeps_its_own_modules_and_needs_a_guard(tmp_path, ending, expected):
    (tmp_path / "utils.py").write_text('NAME = "the caller\'s"')
    (tmp_path / "script.py").write_text("import fp4check._callables" + SCRIPT + ending)
    assert python("script.py").returncode == 0
    done = python("-c", "import sys; sys.modules['utils'] = sys; import sent; print(sent.custom_kernel(0))")
    assert expected in done.stdout + done.stderr


def test_without_pytorch_a_callable_cannot_be_checked_and_arrays_still_work(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError('gone')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with pytest.raises(fp4check.CannotCheckError, match="needs PyTorch") as raised:
        fp4check.assert_correct(masked, device="cpu")
    assert not isinstance(raised.value, AssertionError)
    assert python("-c", "import fp4check, numpy; print(fp4check.quantise(numpy.zeros(2))[2])").stdout == "1.0\n"


def test_no_verdict_is_no_pass(tmp_path):
    (tmp_path / "-broken.cpp").write_text("no C++")
    with pytest.raises(fp4check.CannotCheckError, match=r"broken\.cpp"):
        fp4check.assert_correct("-broken.cpp")
    with pytest.raises(fp4check.CannotCheckError, match="exit status 0"):
        fp4check.assert_correct("cpu", flags=["--help"])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"kernel": Path("cpu")}, ValueError, "cannot read the kernel"),
        ({"kernel": None}, TypeError, "not NoneType"),
        ({"contract": {"k_multipel": 2}}, ValueError, "k_multiple"),
        ({"shapes": (128, 64, 1)}, ValueError, r"a list of \(M, K, L\)"),
        ({"shapes": [(1, 0, 1)]}, ValueError, "1x0x1"),
        ({"device": "tpu"}, ValueError, "tpu"),
        ({"seed": -1}, ValueError, "--seed cannot be '-1'"),
        ({"prepare": masked}, TypeError, "a file defines fp4check_prepare"),
        ({"flags": "--timeout 1"}, TypeError, "a list of words"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        fp4check.assert_correct(**{"kernel": "cpu"} | arguments)


def test_what_is_no_saved_case_is_named(tmp_path):
    with pytest.raises(FileNotFoundError):
        fp4check.load_case("case")
    (tmp_path / "case").write_text("text")
    with pytest.raises(ValueError, match="case: this is not a saved case"):
        fp4check.load_case("case")
    for header, message in [(None, "has no 'fp4check_case'"), ({"fp4check_case": "3"}, "format '3'.*upgrade")]:
        save_file({"x": np.zeros(1)}, "case", header)
        with pytest.raises(ValueError, match=message):
            fp4check.load_case("case")


def test_the_command_passes_on_its_status_and_names_this_interpreter(tmp_path, monkeypatch):
    monkeypatch.delenv("FP4CHECK_PYTHON")
    for package in ("torch", "numpy"):  # Neither the command nor the worker needs NumPy to start.
        (tmp_path / f"{package}.py").write_text("raise ImportError('gone')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("PATH", "")
    done = python("-m", "fp4check", "check", "torch.py", "--device", "cpu")
    assert done.returncode == 3
    assert f"{sys.executable} cannot import it" in " ".join(done.stdout.split())


def test_the_manual_runs(tmp_path, monkeypatch):
    with pytest.raises(AssertionError, match="are ignored"):
        fp4check.assert_correct(ROOT / "examples" / "buggy_kernel.cpp", out=".", flags=["--fail-fast"])
    next(tmp_path.glob("*.safetensors")).rename("case.safetensors")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert len(blocks) == 3
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    monkeypatch.syspath_prepend(tmp_path)
    __import__("manual").test_my_kernel()
