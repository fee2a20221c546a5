"""The large sizes that end a check, on a CPU kernel that skips rows of zeros and so takes little time."""

import resource

import pytest

SOURCE = """
#include <fp4check/kernel.h>
#include <stdint.h>

static float value_of(int code) { return (0xC8643210U >> (4 * (code & 7)) & 15) * (code < 8 ? 0.5F : -0.5F); }
static float scale_of(int code) { return (code < 8 ? code : (8 + code % 8) << (code / 8 - 1)) / 512.0F; }

const char* fp4check_contract(void) {
  return "device = 'cpu'\\nk_multiple = 16\\nlayouts = ['dense']\\nscale_layouts = ['linear']\\n"
         "outputs = ['f32']\\nalpha = false";
}

int fp4check_gemv(const fp4check_gemv_args* p) {
  const uint8_t *a = p->a.data, *b = p->b.data, *sfa = p->sfa.data, *sfb = p->sfb.data;
  const int64_t blocks = p->k / 16, summed = SUMMED;
  for (int64_t row = 0; row < p->m * p->l; ++row) {
    const int64_t first = row / p->m * blocks;
    float sum = 0;
    for (int64_t s = 0; s < summed; ++s) {
      if (sfa[row * blocks + s] == 0) continue;
      float dot = 0;
      for (int i = 0; i < 8; ++i) {
        const int x = a[OFFSET + s * 8 + i], y = b[(first + s) * 8 + i];
        dot += value_of(x & 15) * value_of(y & 15) + value_of(x >> 4) * value_of(y >> 4);
      }
      sum += dot * (scale_of(sfa[row * blocks + s]) * scale_of(sfb[first + s]));
    }
    ((float*)p->c.data)[row] = sum;
  }
  return FP4CHECK_OK;
}
"""


@pytest.fixture
def kernel(fp4check):
    del fp4check.environment["FP4CHECK_SKIP_LARGE"]

    def write(offset="row * p->k / 2", summed="blocks"):
        return fp4check.write("kernel.c", SOURCE.replace("OFFSET", offset).replace("SUMMED", summed))

    return write


def test_a_sound_kernel_passes_them(fp4check, kernel):
    status, report = fp4check.report("check", kernel())
    assert status == 0
    assert report["large_cases"] > 30


def test_an_index_of_elements_overflows(fp4check, kernel):
    name = kernel(offset="(int32_t)(row * p->k) / 2")
    status, report = fp4check.report("check", name, "--baseline", "known.json", "--update-baseline")
    (finding,) = [finding for finding in report["findings"] if finding["in_contract"]]
    assert "a reaches 2^31 elements" in finding["diagnosis"]
    assert fp4check("replay", finding["case"], name).returncode == 1

    status, report = fp4check.report("check", name, "--skip-large", "--baseline", "known.json")
    assert (status, report["large_left_out"], report["mended"]) == (0, True, [])


def test_the_constants_in_its_code_lead_to_a_special_shape(fp4check, kernel):
    status, report = fp4check.report("check", kernel(summed="(p->m == 1234 && p->k == 5008 ? blocks - 1 : blocks)"))
    (finding,) = [finding for finding in report["findings"] if finding["in_contract"]]
    assert (status, finding["shape"]["m"], finding["shape"]["k"]) == (1, 1234, 5008)
    assert "M = 1234 and K = 5008 and not at the sizes beside" in finding["diagnosis"]


def test_a_stack_of_experts_takes_little_memory(fp4check, kernel):
    status, report = fp4check.report("check", kernel(offset="(uint32_t)(row * p->k / 2)"), "--shape", "4096x7168x384")
    assert status == 1
    assert "past 2^32 bytes of a and not before" in report["findings"][0]["diagnosis"]
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 1 << 20
    assert fp4check("check", kernel(), "--shape", "4096x7168x384").returncode == 0
    assert fp4check("bench", "kernel.c", "--shape", "4096x7168x384").returncode == 2
