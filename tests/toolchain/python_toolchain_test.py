"""PyTorch's and Triton's builds, with nvcc but no GPU. FP4CHECK_SUPPORT_DIR names the built lib/fp4check.

Each script runs in a process of its own, as a worker does.
"""

import os
import subprocess
import sys
from pathlib import Path

PRELUDE = """
import contextlib, os, pathlib, sys
from fp4check._adapter import _toolchain

@contextlib.contextmanager
def building():
    print("building")
    yield

cache, run_dir = map(pathlib.Path, sys.argv[1:3])
settings = _toolchain.install(
    support_dir=pathlib.Path(os.environ["FP4CHECK_SUPPORT_DIR"]), cache_dir=cache, run_dir=run_dir, triton_dir=run_dir,
    gpu_architecture=90, emulator=None,
    include_dirs=["it's $here"], flags=["-D", "FLAG=(3 + 4)", "--use_fast_math", "-Iearly"],
    building=building)
assert "torch" not in sys.modules and "triton" not in sys.modules
"""

# It includes none of PyTorch's headers, which take minutes to compile.
EXTENSION = """
from torch.utils.cpp_extension import load_inline
HOST = '''
#include <Python.h>
#include "number.h"
int from_cuda();
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny", nullptr, -1};
PyMODINIT_FUNC PyInit_tiny() {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", NUMBER * FLAG + from_cuda());
  return module;
}'''
CUDA = '''
#include "number.h"
__global__ void add(long long* x) { asm("add.rn.f32x2 %0, %0, %0;" : "+l"(*x)); }
int from_cuda() { return 100 * NUMBER * FLAG; }'''
try:
    module = load_inline("tiny", HOST, CUDA, no_implicit_headers=True, verbose=True)
    print(module.answer, *_toolchain.lowered_instructions(settings))
except _toolchain.BuildError as error:
    print(error)
"""

TRITON = """
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def kernel(words, ptx: tl.constexpr, size: tl.constexpr):
    tl.static_assert(size > 0)
    at = words + tl.arange(0, size)
    tl.store(at, tl.inline_asm_elementwise(ptx, "=r,r", [tl.load(at)], dtype=tl.int32, is_pure=True, pack=1))

WIDEN = "{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, $1; cvt.rn.f16x2.e2m1x2 $0, b0; }"
for ptx, size in [(WIDEN, 32), ("tcgen05.wait::ld.sync.aligned;", 32), (WIDEN, 33), (WIDEN, 0), ("nonsense;", 32)]:
    signature = {"words": "*i32", "ptx": "constexpr", "size": "constexpr"}
    source = triton.compiler.ASTSource(kernel, signature, {"ptx": ptx, "size": size})
    try:
        triton.compile(source, target=GPUTarget("cuda", 90, 32))
        print("result:", *_toolchain.lowered_instructions(settings))
    except Exception as error:
        kinds = (_toolchain.BuildError, triton.runtime.errors.PTXASError)
        print("result:", *(isinstance(error, kind) for kind in kinds), repr(str(error)))
"""


def run(script: str, folder: Path, run_name: str = "first") -> list[str]:
    run_dir = folder / "the cache" / "builds" / run_name
    run_dir.mkdir(parents=True, exist_ok=True)
    (folder / "script.py").write_text(PRELUDE + script)
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parents[2] / "python"),
        "FP4CHECK_SUPPORT_DIR": os.path.abspath(os.environ["FP4CHECK_SUPPORT_DIR"]),
    }
    command = [sys.executable, "script.py", folder / "the cache", run_dir]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=600).splitlines()


def test_an_extension_is_built_once_for_each_content(tmp_path: Path) -> None:
    header = tmp_path / "it's $here" / "number.h"
    header.parent.mkdir()
    header.write_text("#define NUMBER 1\n")
    (tmp_path / "early").mkdir()
    for run_name in ("first", "second"):
        assert run(EXTENSION, tmp_path, run_name) == ["building", "707 add.rn.f32x2"]
        assert len(list(tmp_path.glob("the cache/builds/*/*/main.o"))) == 1

    header.write_text("#error the header is broken\n")
    assert run(EXTENSION, tmp_path, "second")[-1] == "707 add.rn.f32x2"  # A run keeps its code for every worker.
    message = run(EXTENSION, tmp_path, "third")[-1]
    assert message.startswith(f"extension tiny did not build: {header}:1:2: error: #error the header is broken")


def test_triton_is_lowered_and_its_failures_are_told_apart(tmp_path: Path) -> None:
    lines = run(TRITON, tmp_path)
    assert lines.count("building") == 5
    built, unlowerable, mistaken, refused, unassembled = (line for line in lines if line.startswith("result:"))
    assert built == "result: cvt.rn.f16x2.e2m1x2"
    assert unlowerable.startswith("result: True False 'cannot lower tcgen05.wait::ld.sync.aligned")
    assert mistaken.startswith("result: True False") and "power of 2" in mistaken
    assert refused.startswith("result: False False")
    assert unassembled.startswith("result: True True") and "nonsense" in unassembled
