"""What `fuzz` and `--sanitize` need a GPU for."""

import pytest

SCRATCH = """#define fp4check_gemv sound_gemv
#include "kernel.cu"
#undef fp4check_gemv
__global__ void slip(int* scratch) { %s }
extern "C" int fp4check_gemv(const fp4check_gemv_args* args) {
  static int* scratch = nullptr;
  if (scratch == nullptr) cudaMalloc(&scratch, 512);
  if (args->k > 64) slip<<<1, 64, 0, static_cast<cudaStream_t>(args->stream)>>>(scratch);
  return sound_gemv(args);
}
"""
# None of them changes an output.
SLIPS = {
    "memcheck": "scratch[128] = 1;",
    "racecheck": "__shared__ int s[64]; s[threadIdx.x] = 1; scratch[threadIdx.x] = s[63 - threadIdx.x];",
    "initcheck": "scratch[threadIdx.x] = scratch[64 + threadIdx.x];",
    "synccheck": "if (threadIdx.x < 17) __syncwarp(0xFFFF); scratch[threadIdx.x] = 1;",
}


def test_a_hunt_lists_the_launched_kernels_and_the_edge_between_them(fp4check):
    status, report = fp4check.report("fuzz", "persistent", "--cases", 4000, "--jobs", 2)
    launched = {kernel["name"].split("::")[-1]: kernel["k"] for kernel in report["fuzz"]["launched"]}
    assert (status, sorted(launched)) == (0, ["persistent_gemv<32>", "persistent_gemv<8>"])
    assert (launched["persistent_gemv<8>"]["most"], launched["persistent_gemv<32>"]["least"]) == (512, 513)
    assert {(edge["below"]["shape"]["k"], edge["above"]["shape"]["k"]) for edge in report["fuzz"]["edges"]} == {
        (512, 513)
    }


@pytest.mark.parametrize("tool", SLIPS)
def test_a_sanitizers_report_is_a_finding_that_replays(fp4check, tool):
    source = fp4check.write("slip.cu", SCRATCH % SLIPS[tool])
    build = ("-I", fp4check.examples)
    status, report = fp4check.report("fuzz", source, *build, "--sanitize", tool, "--fail-fast")
    (finding,) = report["findings"]
    assert (status, finding["property"]) == (1, "sanitizer")
    assert finding["diagnosis"].startswith(tool)
    assert "slip.cu:4" in finding["diagnosis"]
    assert fp4check("replay", finding["case"], *build).returncode == 1
