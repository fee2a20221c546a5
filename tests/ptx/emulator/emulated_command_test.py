"""--device emulated, as users meet it."""

import json
import re
import shlex
from pathlib import Path

import pytest

EMULATED = ("--device", "emulated")

# A thread an output. PLANTED stands before its loop, and HOST before its launch.
KERNEL = r"""#include <cuda_runtime.h>
#include <fp4check/kernel.h>
#include <stdio.h>

__constant__ float values[16] = {0, .5f, 1, 1.5f, 2, 3, 4, 6, -0.f, -.5f, -1, -1.5f, -2, -3, -4, -6};

__device__ unsigned byte_of(fp4check_tensor t, long i, long j, long n) {
  return ((unsigned char*)t.data)[i * t.row_stride + j * t.col_stride + n * t.batch_stride];
}

__device__ float term(fp4check_tensor codes, fp4check_tensor scales, long i, long j, long n) {
  unsigned scale = byte_of(scales, i, j / 16, n);
  float factor = scale < 8 ? scale * 0x1p-9f : __uint_as_float((scale << 20) + (120 << 23));
  return values[byte_of(codes, i, j / 2, n) >> j % 2 * 4 & 15] * factor;
}

__global__ void gemv(fp4check_gemv_args p) {
  long output = blockIdx.x * 32L + threadIdx.x, i = output % p.m, n = output / p.m;
  if (n >= p.l) return;
  double sum = 0;
  PLANTED
  for (long j = 0; j < p.k; ++j) sum += term(p.a, p.sfa, i, j, n) * term(p.b, p.sfb, 0, j, n);
  *(float*)((char*)p.c.data + i * p.c.row_stride + n * p.c.batch_stride) = sum;
}

const char* fp4check_contract() {
  return "max_k = 256\nscale_layouts = ['linear']\noutputs = ['f32']\nalpha = false\nshapes = [[7168, 256, 8]]";
}

int fp4check_gemv(const fp4check_gemv_args* p) {
  if (p->k > 256 || p->sfa.layout || p->c.type != FP4CHECK_F32 || p->alpha != 1) return FP4CHECK_REFUSED;
  cudaStream_t stream = (cudaStream_t)p->stream;
  HOST
  gemv<<<(p->m * p->l + 31) / 32, 32, 0, stream>>>(*p);
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
"""
PLANTED_LINE = KERNEL.splitlines().index("  PLANTED") + 1
OVER_READ = "if (p.k == 33) sum = 0 * (float)*((volatile char*)p.b.data + 17);"


def source(fp4check, planted="", host="", name="k.cu"):
    return fp4check.write(name, KERNEL.replace("PLANTED", planted).replace("HOST", host))


def test_a_pass_says_where_it_ran_and_what_it_never_reached(fp4check):
    kernel = source(fp4check, 'if (p.k > 256) printf("never");', name="my, $kernel.cu")
    done = fp4check("check", kernel, *EMULATED, "--flag=-arch=sm_80", "--json", "r.json", "--junit", "r.xml")
    assert done.returncode == 0, done.stdout
    assert "emulated cases" in done.stdout
    assert "on an emulated sm_80;" in done.stdout
    assert "not tried" not in done.stdout
    assert "an emulated sm_80" in (fp4check.folder / "r.xml").read_text()
    (report,) = json.loads((fp4check.folder / "r.json").read_text())["kernels"]
    assert (report["device"], report["driver"]) == ("emulated", None)
    assert (report["not_tried"], "shapes_left_out" in report) == ([], False)
    assert 0 < report["reach"]["reached_blocks"] < report["reach"]["blocks"]

    report["shapes_left_out"] = [{"m": 7168, "k": 256, "l": 8}]
    for seed in (1, 2):
        fp4check.write(
            f"{seed}.json", json.dumps({"format": 1, "seed": seed, "kernels": [{**report, "skipped": seed}]})
        )
    assert "--shape: 7168x256x8\n  3 cases were skipped" in fp4check("merge", "1.json", "2.json").stdout
    merged = fp4check.report("merge", "1.json", "2.json")[1]
    assert (merged["shapes_left_out"], merged["skipped"]) == (report["shapes_left_out"], 3)


def test_unreached_lines_are_listed_and_printf_prints(fp4check):
    kernel = source(fp4check, 'if (p.k > 256)\n printf("never");\n printf("%s %ld %.1f%%\\n", "k is", p.k, 2.5);')
    done = fp4check("check", kernel, *EMULATED, "--shape", "1x16x1", "-v")
    assert f"no case reached k.cu:{PLANTED_LINE + 1}\n" in done.stdout
    assert "k is 16 2.5%\n" in done.stderr


def test_lines_that_every_output_passes_are_not_listed(fp4check):
    planted = """double spare[2] = {};
  const long sunk = p.k * p.m + i;
  if (p.k > 256) printf("on the line of its condition");
  for (long j = 256; j < p.k; ++j)
    spare[j % 2] += byte_of(p.a, i, j, n);
  const int unused = 0;
  if (p.m > 100)
    printf("%ld", sunk + unused);
  sum = spare[0] - spare[1];"""
    report = fp4check.report("check", source(fp4check, planted), *EMULATED, "--shape", "1x16x1")[1]
    assert report["reach"]["unreached"] == [f"k.cu:{PLANTED_LINE + 4}", f"k.cu:{PLANTED_LINE + 7}"]


@pytest.mark.parametrize(
    ("allocate", "use", "verb"),
    [
        ("cudaMalloc", "q.c.data = old; gemv<<<1, 32>>>(q);", "it writes"),
        ("cudaMallocManaged", "q.b.data = old; gemv<<<1, 32>>>(q);", "it reads"),
        ("cudaMalloc", "cudaMemcpy(&q, old, 8, cudaMemcpyDefault);", "its host code reads"),
    ],
)
def test_a_use_after_free_is_named(fp4check, allocate, use, verb):
    host = f"auto q = *p; void *old, *next; {allocate}(&old, 4096); cudaFree(old); {allocate}(&next, 4096); {use}"
    done = fp4check("check", source(fp4check, host=host), *EMULATED, "--shape", "1x16x1", "--fail-fast")
    assert done.returncode == 1
    assert f"{verb} freed memory (use after free)" in done.stdout


def test_a_finding_replays_emulated_and_a_baseline_outlives_moved_lines(fp4check):
    flags = (*EMULATED, "--arch", "90", "--shape", "2x33x1")
    done = fp4check("check", source(fp4check, OVER_READ), *flags, "--fail-fast")
    assert done.returncode == 1
    assert f"memory: it reads past the end of b at k.cu:{PLANTED_LINE} " in done.stdout
    words = shlex.split(done.stdout.split("replay  fp4check ")[1])
    for command in (words, words[:2]):
        status, report = fp4check.report(*command)
        assert (status, report["device_name"]) == (1, "an emulated sm_90")
    assert fp4check(*words[:2], "cpu").returncode == 0

    flags = flags[:-2]  # A named shape at which no call passes would be left unchecked.
    assert fp4check("check", "k.cu", *flags, "--baseline", "b.json", "--update-baseline").returncode == 0
    assert json.loads((fp4check.folder / "b.json").read_text())["findings"][0]["emulated"]
    assert fp4check("check", source(fp4check, "\n" + OVER_READ), *flags, "--baseline", "b.json").returncode == 0


def test_a_stored_case_and_baseline_still_open(fp4check):
    stored = Path(__file__).parents[2] / "stored" / "format-1" / "emulated"
    (case,) = stored.glob("*.safetensors")
    status, report = fp4check.report("replay", case, source(fp4check, OVER_READ))
    assert (status, report["device_name"]) == (1, "an emulated sm_90")

    done = fp4check("check", "k.cu", *EMULATED, "--shape", "2x33x1", "--baseline", stored / "baseline.json")
    assert "known, memory: it reads past the end of b" in done.stdout
    assert (done.returncode, "no call pass at 2x33x1" in done.stdout) == (3, True)
    assert fp4check("check", "k.cu", *EMULATED, "--baseline", stored / "baseline.json").returncode == 0


def test_fuzz_follows_the_blocks_of_the_ptx(fp4check):
    # Each condition is a branch of its own that only device code has. Chance alone would not meet them all.
    sizes = ("k % 4 == 1", "k / 4 % 4 == 2", "k / 16 == 2", "m % 3 == 2", "m / 3 == 3", "l % 2 == 0", "l == 6")
    tests = (*sizes, "a.col_stride > 1", "b.batch_stride == 0", "sfa.col_stride > 1", "sfb.batch_stride == 0")
    maze = (
        "".join(f'if (p.{test}) {{ asm volatile("nanosleep.u32 0;");' for test in tests)
        + "__trap();"
        + "}" * len(tests)
    )
    status, report = fp4check.report("fuzz", source(fp4check, maze), *EMULATED, "--cases", 200000, "--fail-fast")
    assert status == 1
    assert f"it traps at k.cu:{PLANTED_LINE} " in report["findings"][0]["diagnosis"]


@pytest.mark.parametrize(
    ("planted", "host", "reason"),
    [
        ('asm volatile("pmevent 1;");', "", f"cannot run the instruction pmevent at k.cu:{PLANTED_LINE}"),
        ("", "cudaDestroyTextureObject(0);", "cannot run a call of cudaDestroyTextureObject"),
        (
            "",
            "int n; if (cudaDeviceGetAttribute(&n, cudaDevAttrEccEnabled, 0)) abort();",
            "cannot run a query of device attribute",
        ),
    ],
)
def test_what_cannot_be_emulated_exits_3_and_is_named(fp4check, planted, host, reason):
    status, report = fp4check.report("check", source(fp4check, planted, host), *EMULATED)
    assert status == 3
    assert reason in report["reason"]


def test_a_race_that_lockstep_hides_hides_no_wrong_value(fp4check):
    racy = "__shared__ volatile int cell[32]; cell[threadIdx.x] = 1; if (cell[0] == 2) return;"
    kernel = (fp4check.examples / "kernel.cu").read_text()
    kernel, count = re.subn(r"(__global__ void gemv.*\{)", rf"\1 {racy} if (args.l == 3) return;", kernel)
    assert count == 1
    status, report = fp4check.report(
        "check", fp4check.write("k.cu", kernel), *EMULATED, "--shape", "2x32x1", "--shape", "2x32x3"
    )
    race, unwritten = (finding for finding in report["findings"] if finding["in_contract"])
    assert (status, "a race" in race["diagnosis"], "ever written" in unwritten["diagnosis"]) == (1, True, True)
    assert "ever written" in fp4check("replay", unwritten["case"], "k.cu").stdout


def test_what_is_never_run_blocks_nothing(fp4check):
    kernel = source(fp4check, host="if (p->m == 999) { cudaGraphDestroy(nullptr); unused<<<2, 1>>>(); }")
    unused = '__global__ void __cluster_dims__(2) unused() { asm volatile("pmevent 1;"); }\n'
    fp4check.write("k.cu", unused + (fp4check.folder / kernel).read_text())
    assert fp4check("check", "k.cu", *EMULATED, "--shape", "1x16x1", "--flag=-Xlinker=-z,now").returncode == 0


def test_a_missing_function_is_named_while_the_library_loads(fp4check):
    fp4check.write("k.cu", "__managed__ int counter;\n" + KERNEL.replace("PLANTED", "++counter;").replace("HOST", ""))
    status, report = fp4check.report("check", "k.cu", *EMULATED)
    assert (status, "no stand-in for __cudaRegisterManagedVar" in report["reason"]) == (3, True)


def test_limits_are_the_architectures_also_for_cuda_12(fp4check):
    # The indices are those of maxThreadsPerMultiProcessor and sharedMemPerBlockOptin in CUDA 12's struct.
    host = """cudaDeviceProp now;
  cudaGetDeviceProperties(&now, 0);
  int old[258];
  ((int (*)(int*, int))dlsym(RTLD_DEFAULT, "cudaGetDeviceProperties_v2"))(old, 0);
  printf("limits %d %zu %d %d\\n", now.maxThreadsPerMultiProcessor, now.sharedMemPerBlockOptin, old[156], old[174]);"""
    kernel = source(fp4check, host=host)
    done = fp4check(
        "check", kernel, *EMULATED, "--arch", "sm_120", "--flag=-include=dlfcn.h", "--shape", "1x16x1", "-v"
    )
    assert "limits 1536 101376 1536 101376\n" in done.stderr


def test_a_library_with_its_own_runtime_is_not_accused(fp4check):
    status, report = fp4check.report("check", fp4check.planted("sound_cuda_thread_block"), *EMULATED)
    assert status == 3
    assert "-cudart none" in report["reason"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "cpu", *EMULATED], "runs on the CPU"),
        (["check", "exact", *EMULATED, "--sanitize", "memcheck"], "needs a GPU"),
        (["check", "exact", *EMULATED, "--arch", "sm_70"], "sm_80 or a later one"),
        (["check", "exact", "--device", "cuda", "--arch", "sm_90"], "is for --device emulated"),
        (["bench", "exact", *EMULATED], "needs a real device"),
    ],
)
def test_bad_usage_exits_2(fp4check, words, message):
    done = fp4check(*words)
    assert done.returncode == 2
    assert message in done.stderr


def test_code_that_the_compiler_made_up_speaks_for_no_line(fp4check):
    # nvcc 13.0 puts such code after the line that clears a row's sums, on a branch that this shape never takes.
    report = fp4check.report("check", "vector", *EMULATED, "--shape", "33x1056x2")[1]
    lines = (Path(__file__).parents[3] / "kernels" / "vector.cu").read_text().splitlines()
    assert f"vector.cu:{lines.index('    float sums[kWarpRows]{};') + 1}" not in report["reach"]["unreached"]


def test_a_tail_in_unwritten_shared_memory_hides_no_other_fault(fp4check):
    staged = """__shared__ float factors[32][4];
  for (long s = 0; s < p.k / 64; ++s) factors[threadIdx.x][s] = 1;
  for (long j = 0; j < p.k; ++j)
    sum += term(p.a, p.sfa, i, j, n) * term(p.b, p.sfb, 0, j, n) * factors[threadIdx.x][j / 64];
  if (p.m == 7168 && n == 1) return;
  p.k = 0;"""
    _, report = fp4check.report("check", source(fp4check, staged), *EMULATED)
    tail, batch = (finding["diagnosis"] for finding in report["findings"] if finding["in_contract"])
    assert ("nothing wrote" in tail, "batch 1 is never written" in batch) == (True, True)
    assert "unexamined" not in report
