"""`fuzz`, `merge` and `check --corpus` as a user meets them."""

import json
import resource
import shutil
import signal
import subprocess
import time

import pytest


def start(fp4check, *words, **more):
    command = [fp4check.program, *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=fp4check.folder, env=fp4check.environment, text=True, **pipes, **more)


def await_file(folder, pattern):
    deadline = time.monotonic() + 120
    while not list(folder.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kept(fp4check, corpus):
    return {path.name: json.loads(path.read_text()) for path in (fp4check.folder / corpus).glob("inputs/*.json")}


@pytest.fixture
def buggy(fp4check):
    return fp4check.write("kernel.cpp", (fp4check.examples / "buggy_kernel.cpp").read_text())


def test_it_hunts_for_its_time_and_shows_progress(fp4check):
    done = fp4check("fuzz", "cpu", "--time", 2.5, "--jobs", 2, "--json", "report.json")
    (report,) = json.loads((fp4check.folder / "report.json").read_text())["kernels"]
    assert (done.returncode, report["verdict"], report["reason"]) == (0, "pass", None)
    assert report["seconds"] >= 2.5
    assert report["fuzz"]["coverage"] > 0
    assert "a second; coverage" in done.stderr
    assert "2 jobs" in done.stdout


def test_a_killed_hunt_keeps_its_finding_which_then_guards_the_fix(fp4check, buggy):
    hunt = start(fp4check, "fuzz", buggy, "--time", 300, "--corpus", "corpus")
    await_file(fp4check.folder, "corpus/findings/*.safetensors")
    hunt.kill()
    hunt.communicate()
    saved = sorted((fp4check.folder / "corpus/findings").glob("*.safetensors"))

    status, resumed = fp4check.report("fuzz", buggy, "--cases", 1, "--corpus", "corpus")
    assert (status, resumed["corpus"]["still_failing"]) == (1, len(saved))
    assert fp4check.folder / resumed["findings"][0]["case"] in saved
    # This shape alone would pass.
    status, gate = fp4check.report("check", buggy, "--shape", "1x256x1", "--corpus", "corpus")
    assert (status, gate["corpus"]["still_failing"]) == (1, len(saved))

    fp4check.write(buggy, (fp4check.examples / "kernel.cpp").read_text())
    status, gate = fp4check.report("check", buggy, "--shape", "1x256x1", "--corpus", "corpus")
    assert (status, gate["corpus"]) == (0, {"replayed": len(saved), "still_failing": 0, "left_out": 0})
    assert sorted((fp4check.folder / "corpus/findings").glob("*.safetensors")) == saved


def test_it_goes_on_after_crashes(fp4check):
    sound = (fp4check.examples / "kernel.cpp").read_text().replace("int fp4check_gemv(", "static int sound(")
    crash = "int fp4check_gemv(const fp4check_gemv_args* a) { if (a->m == 3) __builtin_trap(); return sound(a); }"
    status, report = fp4check.report("fuzz", fp4check.write("crash.cpp", sound + crash), "--cases", 5000)
    assert (status, [finding["property"] for finding in report["findings"]]) == (1, ["crash"])
    assert report["cases"] >= 5000


def test_shards_repeat_differ_and_resume(fp4check):
    for corpus, shard in [("first", "0/2"), ("again", "2/2"), ("other", "1/2")]:
        assert fp4check("fuzz", "cpu", "--cases", 2000, "--corpus", corpus, "--shard", shard).returncode == 0
    assert kept(fp4check, "first") == kept(fp4check, "again")
    (first,), (other,) = kept(fp4check, "first").values(), kept(fp4check, "other").values()
    assert {step["seed"] % 2 for steps in first["inputs"] for step in steps} == {0}
    assert {step["seed"] % 2 for steps in other["inputs"] for step in steps} == {1}

    _, fresh = fp4check.report("fuzz", "cpu", "--cases", 900, "--shard", "0/2")
    _, resumed = fp4check.report("fuzz", "cpu", "--cases", 900, "--corpus", "first", "--shard", "0/2")
    assert kept(fp4check, "first")["cpu-0of2-job0.json"]["drawn"] > first["drawn"]
    assert resumed["fuzz"]["coverage"] != fresh["fuzz"]["coverage"]


def test_a_narrower_contract_keeps_the_inputs_that_it_cannot_run(fp4check):
    def with_odd_k():
        (file,) = kept(fp4check, "corpus").values()
        return [steps for steps in file["inputs"] if any(step["k"] % 2 == 1 for step in steps)]

    assert fp4check("fuzz", "cpu", "--cases", 2000, "--corpus", "corpus").returncode == 0
    before = with_odd_k()
    assert before
    contract = fp4check.write("even.toml", 'device = "cpu"\nk_multiple = 2')
    for _ in range(2):
        assert fp4check("fuzz", "cpu", "--cases", 8000, "--corpus", "corpus", "--contract", contract).returncode == 0
        assert with_odd_k() == before


def test_merge_joins_corpora_and_reports(fp4check, buggy):
    reports = []
    for shard in range(2):
        words = ("--fail-fast", "--shard", f"{shard}/3", "--corpus", f"shard{shard}", "--json", f"{shard}.json")
        assert fp4check("fuzz", buggy, *words).returncode == 1
        reports += json.loads((fp4check.folder / f"{shard}.json").read_text())["kernels"]
    (fp4check.folder / "shard1").rename(fp4check.folder / "moved")

    done = fp4check("merge", "shard0", "moved", "0.json", "--corpus", "all", "--json", "all.json")
    (merged,) = json.loads((fp4check.folder / "all.json").read_text())["kernels"]
    assert (done.returncode, merged["verdict"], merged["fuzz"]["shards"]) == (1, "fail", [0, 1])
    assert merged["cases"] == sum(report["cases"] for report in reports)
    assert "only 2 of 3 shards" in done.stdout
    assert len(kept(fp4check, "all")) == 2
    assert len(merged["findings"]) == 1

    shutil.rmtree(fp4check.folder / "shard0")
    assert fp4check("replay", merged["findings"][0]["case"]).returncode == 1
    assert fp4check.report("merge", "all", "moved", "--corpus", "all")[1]["cases"] == merged["cases"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_it_with_its_report(fp4check, number):
    hunt = start(fp4check, "fuzz", "cpu", "--time", 300, "--corpus", "corpus")
    await_file(fp4check.folder, "corpus/reports/*.json")
    second = fp4check("fuzz", "cpu", "--time", 1, "--corpus", "corpus")
    assert (second.returncode, "give each its own --shard" in second.stderr) == (2, True)
    hunt.send_signal(number)
    assert "stopped early: it was interrupted" in hunt.communicate()[0]
    assert hunt.returncode == 0


@pytest.mark.parametrize("damaged", ["inputs/cpu-0of1-job0.json", "findings/old.safetensors"])
def test_a_damaged_file_is_named_and_left_alone(fp4check, damaged):
    path = fp4check.folder / "corpus" / damaged
    path.parent.mkdir(parents=True)
    path.write_text('{"fp4check_inputs": 1, "dra')
    done = fp4check("fuzz", "cpu", "--corpus", "corpus")
    assert (done.returncode, damaged in done.stderr) == (2, True)
    assert path.read_text().endswith("dra")
    assert fp4check("merge", "corpus", "--corpus", "joined").returncode == 2


def test_a_disk_that_fills_ends_the_hunt_and_keeps_the_corpus_whole(fp4check):
    # The limit also counts the memory shared with the worker, which tiny cases never make grow.
    fp4check.write("tiny.toml", 'device = "cpu"\nmax_m = 4\nmax_k = 64\nmax_l = 2\nlayouts = ["dense"]\n')
    hunt = start(fp4check, "fuzz", "cpu", "--contract", "tiny.toml", "--time", 300, "--corpus", "corpus")
    await_file(fp4check.folder, "corpus/inputs/*.json")
    resource.prlimit(hunt.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    output = hunt.communicate()[0]
    assert (hunt.returncode, "cannot write" in output, "File too large" in output) == (3, True, True)
    assert len(kept(fp4check, "corpus")) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("fuzz", "cpu", "--shard", "3/2"), "give I/N"),
        (("fuzz", "cpu", "--shard", "1"), "give I/N"),
        (("fuzz", "cpu", "--time", "0"), "seconds above zero"),
        (("fuzz", "cpu", "--jobs", "65"), "give 1 to 64"),
        (("fuzz", "cpu", "--sanitize", "memcheck"), "for GPU kernels"),
        (("fuzz", "exact", "--sanitize", "leaks"), "give memcheck, racecheck, initcheck or synccheck"),
        (("check", "cpu", "--corpus", "missing"), "no such folder"),
        (("merge", "."), "is no corpus"),
        (("merge", "other.json"), "not a report of fp4check"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(fp4check, words, cause):
    fp4check.write("other.json", '{"kernels": []}')
    done = fp4check(*words)
    assert (done.returncode, cause in done.stderr) == (2, True)
