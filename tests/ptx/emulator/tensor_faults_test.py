"""Plants faults in examples/tcgen05_gemm.cu. All are compiled at once, and FAULT in the environment picks one."""

import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "tcgen05_gemm.cu"
SHAPE = "130x2112x1x9"  # Nine stages, so each slot is filled three times.

SWITCH = """
#include <cstdlib>
__device__ int planted;
__host__ __device__ inline bool has(int fault) {
#ifdef __CUDA_ARCH__
  return planted == fault;
#else
  return atoi(getenv("FAULT")) == fault;
#endif
}
"""
LAUNCH = "  const auto blocks ="
SETTING = (
    'static const int fault = atoi(getenv("FAULT"));'
    "static const bool is_set = !cudaMemcpyToSymbol(planted, &fault, sizeof fault) && !cudaDeviceSynchronize();"
)

# The text that is there, what takes its place, and what the diagnosis has to say. In the second, @ is the first and
# ON tells whether the fault is switched on.
FAULTS = {
    "descriptor_with_a_base_offset": (">> 4 << 32", "@ | (ON ? 1ULL << 49 : 0)", None),
    "descriptor_without_its_constant": ("1ULL << 46", "(ON ? 0 : @)", "lacks the constant 1"),
    "descriptor_of_no_swizzle_mode": ("swizzle << 61", "(ON ? 3ULL << 61 : @)", "names no swizzle mode"),
    "descriptor_with_a_long_stride": ("start, 8 * kStageK", "@ * (ON ? 64 : 1)", "descriptor leads outside"),
    "descriptor_of_another_swizzle": ("/ 2, 2)", "/ 2, ON ? 4 : 2)", "swizzle of 128 bytes, .* swizzle of 64 bytes at"),
    "map_without_a_swizzle": (
        "CU_TENSOR_MAP_SWIZZLE_128B",
        "(ON ? CU_TENSOR_MAP_SWIZZLE_NONE : @)",
        "no swizzle, .* swizzle of 128 bytes at",
    ),
    "map_with_a_box_past_its_swizzle": (
        "CU_TENSOR_MAP_INTERLEAVE_NONE,",
        "@ ON ? CU_TENSOR_MAP_SWIZZLE_64B :",
        "inner box is no wider than the swizzle",
    ),
    "map_with_too_many_rows": ("size(rows)", "@ + (ON ? 128 : 0)", "reads past the end of [ab]"),
    "instruction_with_the_type_of_another_kind": (
        '"r"(kInstruction',
        "@ | (ON ? 4U << 7 : 0)",
        "type that its kind lacks",
    ),
    "instruction_with_a_scale_id": ('"r"(kInstruction', "@ | (ON ? 2U << 29 : 0)", "scale id"),
    "scales_of_a_in_one_place": (
        "copy_scales(sfa,",
        "copy_scales(ON ? memory + kSfaAt : sfa,",
        "tensor memory that nothing wrote",
    ),
    "scales_of_b_over_those_of_a": ("memory + kSfbAt", "(ON ? memory + kSfaAt : @)", "sfb 2 .* acts as 4"),
    "scales_past_the_allocation": (
        "memory + kSfaAt + 4",
        "(ON ? 128 : 0) + @",
        "tensor memory that it has not allocated",
    ),
    "first_step_adds": ("turn + step > 0", "(ON || @)", "tensor memory that nothing wrote"),
    "stage_not_awaited": ("wait_for(shared.filled[slot]", "if (!ON) @", "asynchronous copy|nothing wrote"),
    "stage_awaited_in_one_phase": (
        "[slot], turn / kStages)",
        "[slot], ON ? 0 : turn / kStages)",
        "asynchronous copy|hangs",
    ),
    "stage_refilled_early": (
        "if (turn >= kStages",
        "@ && !ON",
        "asynchronous copy .* writes the same|tensor core reads shared memory",
    ),
    "stage_released_without_a_commit": (
        "commit(shared.emptied[slot]);",
        'if (ON) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address_of(&shared.emptied[slot]))); else @',
        "tensor core reads shared memory .* before the commit",
    ),
    "too_many_bytes_expected": ("2 + scale_bytes)", "@ + (ON ? 512 : 0)", "hangs.* 512 bytes"),
    "sums_never_committed": ("commit(shared.summed);", "if (!ON) @", "hangs.* lacks 1 arrivals"),
    "sums_awaited_in_the_wrong_phase": (
        "(shared.summed, 0)",
        "(shared.summed, ON ? 1 : 0)",
        "a race: .* tensor memory",
    ),
    "lanes_of_another_warp": ("threadIdx.x / 32 * 32", "(ON ? 32 : @)", "lanes of tensor memory that are another's"),
    "allocation_of_160_columns": (
        'tensor_memory)),\n        "r"(kColumns',
        "@ - (ON ? 96 : 0)",
        "no power of two",
    ),
    "freed_before_it_is_read": ("synchronise_block();  //", "if (ON) __syncwarp(); else @", "frees|has not allocated"),
    "selector_in_the_address": ("sfa, sfb,\n", "sfa | ON << 30, sfb | ON << 31,\n", None),
    "never_freed": (
        "kMultiplyingWarp)\n    asm",
        "kMultiplyingWarp && !ON)\n    asm",
        "has not freed the tensor memory",
    ),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    text = EXAMPLE.read_text()
    for number, (old, new, _) in enumerate(FAULTS.values(), 1):
        assert text.count(old) == 1, old
        text = text.replace(old, re.sub(r"\bON\b", f"has({number})", new).replace("@", old))
    path = tmp_path_factory.mktemp("planted") / "planted.cu"
    path.write_text(f"{SWITCH}#line 1\n{text.replace(LAUNCH, SETTING + LAUNCH)}")
    return path


def check(fp4check, source, name):
    number = [None, *FAULTS].index(name)
    fp4check.environment |= {"FP4CHECK_CACHE": str(source.with_name("cache")), "FAULT": str(number)}
    fp4check.folder = source.parent  # The working folder is part of a build.
    return fp4check.report("check", source, "--device", "emulated", "--shape", SHAPE, "--fail-fast")


def test_it_passes_with_no_fault_switched_on(fp4check, source):
    status, report = check(fp4check, source, None)
    assert status == 0, report


@pytest.mark.parametrize("name", [name for name, (_, _, diagnosis) in FAULTS.items() if diagnosis])
def test_each_fault_is_caught_and_named(fp4check, source, name):
    status, report = check(fp4check, source, name)
    assert status == 1, report
    assert re.search(FAULTS[name][2], report["findings"][0]["diagnosis"]), report["findings"][0]["diagnosis"]


def test_the_top_bits_of_a_scales_address_are_ignored(fp4check, source):
    status, report = check(fp4check, source, "selector_in_the_address")
    assert status == 0, report


def test_an_operand_that_the_emulator_cannot_follow_is_no_finding(fp4check, source):
    status, report = check(fp4check, source, "descriptor_with_a_base_offset")
    assert (status, report["findings"], "base offset" in report["reason"]) == (3, [], True)
