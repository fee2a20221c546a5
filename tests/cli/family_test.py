"""Each command on a kernel with 16-bit tokens and two formats of weights."""

import json

import pytest
import tomllib

ONE_PAIR = ("--operands", "mxfp4,bf16")


@pytest.fixture
def sound(fp4check):
    return fp4check.examples / "tokens_kernel.c"


@pytest.fixture
def faulty(fp4check, sound):
    return fp4check.write("kernel.c", sound.read_text().replace("row_of(&args->b, t)", "row_of(&args->b, t % 8)"))


def test_the_example_passes(fp4check, sound):
    done = fp4check("check", sound)
    assert done.returncode == 0
    assert "nvfp4 x bf16, mxfp4 x bf16" in done.stdout
    assert "N to 16" in done.stdout


def test_a_hunt_saves_a_case_that_guards_the_fix(fp4check, sound, faulty):
    status, report = fp4check.report("fuzz", faulty, "--fail-fast", "--corpus", "corpus", *ONE_PAIR)
    (finding,) = report["findings"]
    assert (status, finding["diagnosis"]) == (1, "token 8 reads token 0's values (when N is at least 9)")
    assert (finding["shape"], finding["operands"]) == ({"m": 1, "k": 32, "l": 1, "n": 9}, ["mxfp4", "bf16"])
    assert fp4check("replay", finding["case"]).returncode == 1
    assert fp4check("replay", finding["case"], sound).returncode == 0


@pytest.mark.parametrize(("shape", "status"), [("3x64x1x8", 0), ("3x64x1x9", 1)])
def test_a_shape_names_its_tokens(fp4check, faulty, shape, status):
    assert fp4check("check", faulty, "--shape", shape).returncode == status


def test_infer_finds_the_formats_and_the_tokens_that_work(fp4check, faulty):
    # Short rows keep it quick.
    source = (fp4check.folder / faulty).read_text()
    fp4check.write(faulty, source.replace("args->l != 1", "args->l != 1 || args->m > 128 || args->k > 256"))
    contract = tomllib.loads(fp4check("infer", faulty, "--contract", "full", "--device", "cpu").stdout)
    assert contract["operands"] == [["nvfp4", "bf16"], ["mxfp4", "bf16"]]
    assert (contract["max_n"], contract["k_multiple"], contract["outputs"]) == (8, 32, ["bf16"])
    assert "sfb_layouts" not in contract


def test_bench_takes_a_pair_and_tokens(fp4check, sound):
    done = fp4check("bench", sound, "--shape", "64x256x1x4", "--runs", 3, *ONE_PAIR, "--json", "bench.json")
    assert (done.returncode, "mxfp4 x bf16" in done.stdout, "64x256x1x4" in done.stdout) == (0, True, True)
    assert '"n": 4' in json.dumps(json.loads((fp4check.folder / "bench.json").read_text()))


@pytest.mark.parametrize(
    ("pair", "cause"),
    [("mxfp8,bf16", "does not have mxfp8 x bf16"), ("bf16,nvfp4", "such as nvfp4,bf16"), ("nvfp4", "cannot be")],
)
def test_a_pair_that_cannot_be_tried_exits_2(fp4check, sound, pair, cause):
    done = fp4check("check", sound, "--operands", pair)
    assert (done.returncode, cause in done.stderr) == (2, True)
