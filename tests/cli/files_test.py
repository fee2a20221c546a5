"""No run costs a user a file, and no failed write goes unnoticed."""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

STORED = Path(__file__).parents[1] / "stored" / "format-1"
CHECK = "check cpu --shape 1x16x1"
BENCH = "bench cpu --shape 1x16x1 --runs 1"
CASE = "corpus/findings/kernel-equivalence-db2175b9.safetensors"
REPORT = "corpus/reports/kernel-0of1.json"
DEEP = "[" * 200_000 + "]" * 200_000


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shell(fp4check, line):
    words = ["bash", "-c", f'"$0" {line}', fp4check.program]
    return subprocess.run(words, cwd=fp4check.folder, env=fp4check.environment, capture_output=True, text=True)


@pytest.fixture
def project(fp4check):
    folder = fp4check.folder
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    shutil.copy(fp4check.examples / "buggy_kernel.cpp", folder / "kernel.cpp")
    shutil.copy(folder / REPORT, folder / "run.json")
    fp4check.write("README.md", "# Mine\n")
    fp4check.write("pasted.md", "## fp4check: 1 of 1 passed\n\nfp4check 0.1.0, seed 1\n\nWhat I make of it.\n")
    fp4check.write("package.json", '{"format": 1, "version": "2", "kernels": []}')
    fp4check.write("pytest.xml", '<?xml version="1.0"?>\n<testsuites name="pytest"/>')
    fp4check.write("shapes.csv", "1,16,1\n")
    fp4check.write("empty.toml", "")
    (folder / "model").mkdir()
    save_file({"w": np.ones((2, 16), np.float32)}, folder / "model/w.safetensors")
    np.save(folder / "x.npy", np.ones(16, np.float32))
    (folder / "soft").symlink_to("empty.toml")
    (folder / "dangling").symlink_to("new")
    os.link(folder / "run.json", folder / "hard.json")
    fp4check.environment.pop("GITHUB_STEP_SUMMARY", None)
    return folder


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check kernel.cpp --json ./model/../kernel.cpp", "as the kernel"),
        (f"{CHECK} --contract empty.toml --junit soft", "as the contract"),
        (f"{CHECK} --contract empty.toml --html missing/../soft", "as the contract"),
        (f"{CHECK} --contract empty.toml --baseline empty.toml --update-baseline", "as the contract"),
        ("bench cpu --shapes shapes.csv --json shapes.csv", "as the list of shapes"),
        ("fuzz cpu --baseline baseline.json --json baseline.json", "as the baseline"),
        (f"{CHECK} --baseline new --update-baseline --json new", "as the baseline"),
        ("study --weights model --csv model/w.safetensors", "as the weights"),
        ("study --weights model --vector x.npy --html x.npy", "as the vector"),
        (f"{CHECK} --weights model --out model", "part of the weights"),
        (f"replay {CASE} cpu --markdown {CASE}", "as the case"),
        (f"replay {CASE} --json kernel.cpp", "as the kernel"),
        ("merge run.json --json hard.json", "as the source"),
        (f"merge corpus --json {REPORT}", "the corpus's report"),
        ("fuzz cpu --corpus fresh --json fresh/reports/cpu-0of1.json", "a corpus keeps"),
        (f"{CHECK} --json new --junit dangling", "need the same path"),
        (f"{CHECK} --json new --html new/page.html", "need the same path"),
        (f"{CHECK} --json new --out new", "need the same path"),
        ("check --json kernel.cpp cpu", "not a report"),
        (f"{CHECK} --json package.json", "not a report"),
        (f"{CHECK} --json missing/../README.md", "not a report"),
        (f"{CHECK} --junit pytest.xml", "not a report"),
        (f"{CHECK} --markdown README.md", "not a report"),
        (f"{CHECK} --markdown pasted.md", "not a report"),
        (f"{CHECK} --html run.json", "not a report"),
        (f"{BENCH} --json run.json", "not a report"),
        ("study --csv shapes.csv", "not a report"),
        ("merge --json run.json corpus", "not a report"),
    ],
)
def test_an_output_that_would_cost_a_file_is_refused_before_anything_runs(fp4check, project, line, cause):
    before = contents(project)
    done = fp4check(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert contents(project) == before


@pytest.mark.parametrize(
    "line",
    [
        f"{CHECK} --json run.json --junit r.xml --markdown r.md --html empty.toml",
        f"{BENCH} --json r.json",
        "merge corpus --json corpus/all.json",
    ],
)
def test_a_report_replaces_an_earlier_one_of_its_kind(fp4check, project, line):
    assert fp4check(*line.split()).stderr == ""
    reports = [project / word for word in line.split() if "." in word]
    first = [(path.stat().st_ino, path.read_text().count("fp4check")) for path in reports]
    assert fp4check(*line.split()).stderr == ""
    for path, (inode, mentions) in zip(reports, first, strict=True):
        assert path.read_text().count("fp4check") == mentions
        assert len(reports) > 1 or path.stat().st_ino != inode


def test_streams_take_any_number_of_reports(fp4check):
    fp4check.write("log", "earlier\n")
    line = f"{CHECK} --json /dev/null --html /dev/null --junit /dev/stdout --markdown >(cat >&2) >>log"
    done = shell(fp4check, line)
    log = (fp4check.folder / "log").read_text()
    assert (done.returncode, done.stderr.startswith("## fp4check")) == (0, True)
    assert log.startswith("earlier\nPASS cpu")
    assert "<testsuites" in log


def test_parallel_runs_all_add_to_a_jobs_summary(fp4check):
    page = fp4check.folder / fp4check.write("summary", "Another step's last line")
    fp4check.environment["GITHUB_STEP_SUMMARY"] = str(page)
    words = [fp4check.program, *CHECK.split(), "--markdown", "summary", "--seed"]
    runs = [subprocess.Popen([*words, str(seed)], cwd=page.parent, env=fp4check.environment) for seed in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    earlier, *summaries = page.read_text().split("\n\n## fp4check")
    assert earlier == "Another step's last line"
    assert sorted(summary.split()[-1] for summary in summaries) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    "line",
    [
        "--help >/dev/full",
        "--version >&-",
        "list >/dev/full",
        f"{CHECK} >/dev/full",
        f"{CHECK} >&-",
        f"{CHECK} --json - >/dev/full",
        f"{CHECK} --junit /dev/full",
        f"{BENCH} >/dev/full",
        "fuzz cpu --cases 1 >/dev/full",
        "merge corpus >/dev/full",
        f"replay {CASE} cpu >/dev/full",
    ],
)
def test_a_failed_write_is_an_error(fp4check, project, line):
    done = shell(fp4check, line)
    assert (done.returncode, "cannot write" in done.stderr) == (2, True)


def test_a_full_standard_output_does_not_cost_the_reports(fp4check):
    assert shell(fp4check, f"{CHECK} --json r.json >/dev/full").returncode == 2
    assert json.loads((fp4check.folder / "r.json").read_text())["kernels"][0]["verdict"] == "pass"


def test_a_case_replaces_no_other_file_and_one_that_is_lost_is_no_pass(fp4check, project):
    words = ("check", "kernel.cpp", "--shape", "1x320x1", "--fail-fast")
    taken = project / fp4check.report(*words)[1]["findings"][0]["case"]
    taken.write_text("mine")
    for _ in range(2):
        assert fp4check.report(*words)[1]["findings"][0]["case"].endswith(f"{taken.stem}-2.safetensors")
    assert taken.read_text() == "mine"

    shutil.rmtree(taken.parent)
    taken.parent.write_text("a file where the folder of cases belongs")
    assert fp4check(*words).returncode == 1
    done = fp4check(*words, "--baseline", "known.json", "--update-baseline")
    assert (done.returncode, "cannot write" in done.stderr) == (2, True)


def test_a_hunt_with_known_findings_does_not_pass_if_it_cannot_keep_its_report(fp4check, project):
    shutil.rmtree(project / "corpus/reports")
    (project / "corpus/reports").symlink_to("nowhere")
    done = fp4check("fuzz", "kernel.cpp", "--cases", 1, "--corpus", "corpus", "--baseline", "baseline.json")
    assert (done.returncode, "cannot write corpus/reports" in done.stdout) == (3, True)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("deep.json", f"{CHECK} --baseline deep.json"),
        ("deep.json", "merge deep.json"),
        ("deep.json", "study --weights deep.json"),
        ("deep.safetensors", "study --weights deep.safetensors"),
        ("deep.safetensors", "replay deep.safetensors cpu"),
        ("corpus/inputs/cpu-0of1-job0.json", "fuzz cpu --corpus corpus"),
        ("corpus/reports/cpu-0of1.json", "fuzz cpu --corpus corpus"),
    ],
)
def test_deeply_nested_json_is_refused(fp4check, project, name, line):
    text = f'{{"format": {DEEP}, "more": 1}}'.encode()
    (project / name).write_bytes(struct.pack("<Q", len(text)) + text if name.endswith("tensors") else text)
    done = fp4check(*line.split())
    assert (done.returncode, name in done.stderr, "levels deep" in done.stderr) == (2, True, True)


@pytest.mark.parametrize("key", ["run", "causes"])
def test_deeply_nested_json_within_a_cases_header_is_refused(fp4check, project, key):
    with safe_open(project / CASE, "numpy") as case:
        save_file({}, project / "deep.safetensors", case.metadata() | {key: DEEP})
    done = fp4check("replay", "deep.safetensors", "cpu")
    assert (done.returncode, "levels deep" in done.stderr) == (2, True)
