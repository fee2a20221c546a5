"""What the emulator finds between the launches and copies of one call. Each fault has a sound twin."""

# `produce` writes the outputs to an allocation, and `consume` copies them to c. WAY picks the host code between them.
KERNEL = r"""#include <cuda_runtime.h>
#include <fp4check/kernel.h>
#include <stdlib.h>
#include <string.h>

__constant__ float values[16] = {0, .5f, 1, 1.5f, 2, 3, 4, 6, -0.f, -.5f, -1, -1.5f, -2, -3, -4, -6};

__device__ unsigned byte_of(fp4check_tensor t, long i, long j, long n) {
  return ((unsigned char*)t.data)[i * t.row_stride + j * t.col_stride + n * t.batch_stride];
}

__device__ float term(fp4check_tensor codes, fp4check_tensor scales, long i, long j, long n) {
  unsigned scale = byte_of(scales, i, j / 16, n);
  float factor = scale < 8 ? scale * 0x1p-9f : __uint_as_float((scale << 20) + (120 << 23));
  return values[byte_of(codes, i, j / 2, n) >> j % 2 * 4 & 15] * factor;
}

__global__ void produce(fp4check_gemv_args p, float* sums) {
  long i = blockIdx.x % p.m, n = blockIdx.x / p.m;
  double sum = 0;
  for (long j = 0; j < p.k; ++j) sum += term(p.a, p.sfa, i, j, n) * term(p.b, p.sfb, 0, j, n);
  sums[blockIdx.x] += sum;
}

__global__ void consume(fp4check_gemv_args p, float* sums, bool waits) {
  if (waits) cudaGridDependencySynchronize();
  char* c = (char*)p.c.data + blockIdx.x % p.m * p.c.row_stride + blockIdx.x / p.m * p.c.batch_stride;
  *(float*)c = sums[blockIdx.x];
}

__global__ void require_zero(float* sums) { if (*sums != 0) __trap(); }

const char* fp4check_contract() {
  return "max_k = 256\nscale_layouts = ['linear']\noutputs = ['f32']\nalpha = false\nstreams = false";
}

bool is(const char* way) { return strcmp(getenv("WAY"), way) == 0; }

int fp4check_gemv(const fp4check_gemv_args* p) {
  if (p->k > 256 || p->sfa.layout || p->c.type != FP4CHECK_F32 || p->alpha != 1) return FP4CHECK_REFUSED;
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEvent_t produced;
  cudaEventCreate(&produced);
  unsigned outputs = p->m * p->l;
  float* sums;
  cudaMalloc(&sums, 4 * outputs);
  if (is("uncleared")) require_zero<<<1, 1, 0, first>>>(sums);
  cudaMemsetAsync(sums, 0, 4 * outputs, is("cleared aside") ? second : first);
  produce<<<outputs, 1, 0, first>>>(*p, sums);
  if (is("event")) cudaEventRecord(produced, first);
  if (is("event")) cudaStreamWaitEvent(second, produced);
  if (is("query")) cudaStreamQuery(first);
  while (is("queries") && cudaStreamQuery(first) == cudaErrorNotReady) {}
  bool changes_stream = is("event") || is("no event") || is("query") || is("queries");
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = is("early") || is("early and waiting");
  cudaLaunchConfig_t launch{outputs, 1, 0, changes_stream ? second : first, &early, 1};
  cudaLaunchKernelEx(&launch, consume, *p, sums, is("early and waiting"));
  cudaFreeAsync(sums, is("freed aside") ? second : launch.stream);
  cudaDeviceSynchronize();
  cudaEventDestroy(produced);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
  return FP4CHECK_OK;
}
"""
WRITE, READ = (
    f"k.cu:{KERNEL.splitlines().index(line) + 1}"
    for line in ("  sums[blockIdx.x] += sum;", "  *(float*)c = sums[blockIdx.x];")
)
SOUND = ("one stream", "event", "queries", "early and waiting")
FAULTY = {
    "no event": ("nothing to order their streams", WRITE, READ),
    "query": ("nothing to order their streams", WRITE, READ),
    "cleared aside": ("a copy or memset", "nothing to order their streams", WRITE),
    "freed aside": ("cudaFreeAsync frees", WRITE),
    "early": ("before griddepcontrol.wait", WRITE, READ),
    "uncleared": ("it reads an allocation that nothing wrote at k.cu:", "passes if new allocations hold zeros"),
}


def check(fp4check, way):
    fp4check.environment["WAY"] = way
    kernel = fp4check.write("k.cu", KERNEL)
    return fp4check("check", kernel, "--device", "emulated", "--shape", "2x32x1", "--fail-fast")


def test_each_fault_is_named_and_no_twin_is_accused(fp4check):
    for way in SOUND:
        done = check(fp4check, way)
        assert done.returncode == 0, f"{way}: {done.stdout}"
    for way, parts in FAULTY.items():
        done = check(fp4check, way)
        assert done.returncode == 1, way
        assert all(part in done.stdout for part in parts), f"{way}: {done.stdout}"


def test_calls_that_overlap_may_not_share_their_counters(fp4check):
    kernel = fp4check.examples.parent / "tests/faults/reported/counters_shared_by_streams.cu"
    for fault in (0, 1):
        done = fp4check(
            "check", kernel, f"--flag=-DFAULT={fault}", "--device", "emulated", "--shape", "8x256x1", "--fail-fast"
        )
        assert (done.returncode, "another call is under way" in done.stdout) == (fault, fault == 1), done.stdout
