"""The command as a user meets it: exit statuses, reports, saved cases and interrupts."""

import errno
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from safetensors import safe_open

SMALL = ("--shape", "2x64x1")
KERNEL = """#include <stdio.h>
#include <unistd.h>
#include <fp4check/kernel.h>
const char* fp4check_contract(void) { return "device = 'cpu'"; }
int fp4check_gemv(const fp4check_gemv_args* args) { %s }
"""


def test_the_sound_example_passes(fp4check):
    status, report = fp4check.report("check", fp4check.examples / "kernel.cpp")
    assert (status, report["verdict"], report["device"], report["findings"]) == (0, "pass", "cpu", [])
    assert report["cases"] > 5000


def test_the_readme_shows_the_buggy_examples_real_report(fp4check):
    fp4check.environment.pop("FP4CHECK_SKIP_LARGE", None)
    done = fp4check("check", fp4check.examples / "buggy_kernel.cpp")
    assert done.returncode == 1
    readme = (fp4check.examples.parent / "README.md").read_text()
    for line in done.stdout.splitlines()[2:7]:
        assert line in readme


def test_a_finding_is_saved_and_its_printed_command_replays_it(fp4check):
    source = fp4check.write("it's a $kernel.cpp", (fp4check.examples / "buggy_kernel.cpp").read_text())
    done = fp4check("check", source, "--fail-fast", "--out", "my cases", "--json", "out/report.json")
    document = json.loads((fp4check.folder / "out/report.json").read_text())
    (finding,) = document["kernels"][0]["findings"]
    assert (done.returncode, document["format"], finding["in_contract"]) == (1, 1, True)
    assert finding["shape"] == {"m": 1, "k": 64, "l": 1}

    command = shlex.split(re.search(r"replay  fp4check (.*)", done.stdout)[1])
    status, again = fp4check.report(*command)
    assert (status, again["findings"][0]["diagnosis"]) == (1, finding["diagnosis"])
    assert fp4check("replay", finding["case"]).returncode == 1
    assert fp4check("replay", finding["case"], "cpu").returncode == 0
    with safe_open(fp4check.folder / finding["case"], "numpy") as case:
        assert case.metadata()["fp4check_case"] == "1"
        assert case.get_tensor("0.a").shape == (1, 1, 32)
        assert case.get_tensor("0.expected").tolist() == [[1.0]]


def test_a_note_does_not_change_the_exit_status(fp4check):
    status, report = fp4check.report("check", fp4check.planted("sound_crashes_outside"))
    assert (status, report["verdict"]) == (0, "pass")
    assert [finding["in_contract"] for finding in report["findings"]] == [False, False]


def test_a_named_contract_keeps_the_kernels_device(fp4check):
    status, report = fp4check.report("check", "cpu", "--contract", "contest", "--shape", "128x64x1")
    assert (status, report["device"]) == (0, "cpu")
    assert "k_multiple = 64" in report["contract"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give a command"),
        (["check", "--nope"], "--nope"),
        (["check", "missing.cu"], "cannot read the kernel 'missing.cu'"),
        (["check", "."], "is a folder"),
        (["check", "notes.txt"], "neither a shared library"),
        (["check", "cpu", "--contract", "nope"], "give a TOML file, 'full', 'contest' or 'contest-gemm'"),
        (["check", "cpu", "--contract", "notes.txt"], "notes.txt:1: aligment is not a contract key"),
        (["check", "cpu", "--shape", "12x"], "write MxKxL"),
        (["check", "cpu", "--seed", "-1"], "--seed"),
        (["check", "cpu", "--timeout", "0"], "above zero"),
        (["check", "cpu", "--device", "tpu"], "give cuda, cpu or emulated"),
        (["check", "cpu", "--device", "cuda"], 'declares device = "cpu"'),
        (["check", "cpu", "--json", "notes.txt/report.json"], "cannot write in"),
        (["check", "cpu", "-I", "nowhere"], "no such folder"),
        (["replay", "notes.txt"], "notes.txt"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(fp4check, words, message):
    fp4check.write("notes.txt", "aligment = 16\n")
    done = fp4check(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_library_without_the_function_exits_2(fp4check):
    done = fp4check("check", fp4check.write("empty.c", "int other;"))
    assert done.returncode == 2
    assert "does not export fp4check_gemv" in done.stderr


def test_a_failed_build_exits_3_with_the_first_error(fp4check):
    status, report = fp4check.report("check", fp4check.write("broken.c", KERNEL % "return first_slip + second_slip;"))
    assert (status, report["verdict"]) == (3, "not_run")
    assert "first_slip" in report["reason"]


def test_include_folders_and_flags_reach_the_compiler(fp4check):
    (fp4check.folder / "my headers").mkdir()
    fp4check.write("my headers/answer.h", "#define ANSWER FROM_FLAG\n")
    source = fp4check.write("k.c", '#include "answer.h"\n' + KERNEL % "return ANSWER;")
    _, report = fp4check.report("check", source, "-Imy headers", "--flag=-DFROM_FLAG=42", "--fail-fast")
    assert "it returned 42" in report["findings"][0]["diagnosis"]


def test_no_device_and_no_case_are_not_passes(fp4check):
    fp4check.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert fp4check("check", "--device", "cuda").returncode == 3
    assert fp4check("check", fp4check.planted("sound_refuses_outside"), "--shape", "1x1x1").returncode == 3
    done = fp4check("check", *SMALL)
    assert done.returncode == 0
    assert "PASS cpu" in done.stdout


def test_what_a_kernel_prints_stays_text_in_every_report(fp4check):
    source = fp4check.write("<k&>.c", KERNEL % 'puts("\\033[2J]]><b>\\377"); return FP4CHECK_ERROR;')
    done = fp4check("check", source, "--fail-fast", "--junit", "junit.xml")
    assert "printed ?[2J]]><b>?" in done.stdout
    suite = ET.parse(fp4check.folder / "junit.xml").find("testsuite")
    assert (suite.get("name"), suite.get("failures")) == (source, "1")
    assert "]]><b>" in suite.find("testcase/failure").text


def test_an_inferred_contract_is_ready_to_save(fp4check):
    kernel = fp4check.planted("k_odd_element_dropped")
    done = fp4check("infer", kernel)
    assert "k_multiple = 2\n" in done.stdout
    assert fp4check("check", kernel, "--contract", fp4check.write("inferred.toml", done.stdout)).returncode == 0


def test_list_and_help(fp4check):
    assert re.search(r"^  cpu +cpu .*^  padding ", fp4check("list").stdout, re.M | re.S)
    for command in ("check", "replay", "infer", "bench", "list"):
        assert f"Example: fp4check {command}" in fp4check(command, "--help").stdout


def read_terminal(descriptor):
    """Output arrives in pieces, even after its writer has gone. Its end is EIO."""
    shown = b""
    with open(descriptor, "rb", buffering=0) as terminal:
        try:
            while piece := terminal.read(1 << 16):
                shown += piece
        except OSError as error:
            assert error.errno == errno.EIO
    return shown


def test_a_terminal_gets_progress_and_colour(fp4check):
    ours, theirs = pty.openpty()
    environment = {**fp4check.environment, "TERM": "xterm", "NO_COLOR": ""}
    subprocess.run([fp4check.program, "check", "cpu", *SMALL], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = read_terminal(ours)
    assert b"cpu: building and loading" in shown
    assert b"\x1b[1;32mPASS" in shown


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder:
                found.append(int(process.name))
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_no_process(fp4check, number):
    body = 'if (fork() == 0) setsid(); else fclose(fopen("started", "w")); for (;;) sleep(1);'
    command = [fp4check.program, "check", fp4check.write("spawns.c", KERNEL % body), "--timeout", "100"]
    with subprocess.Popen(command, cwd=fp4check.folder, env=fp4check.environment) as process:
        while not (fp4check.folder / "started").exists() and process.poll() is None:
            time.sleep(0.01)
        assert len(processes_in(fp4check.folder)) == 4
        process.send_signal(number)
        assert process.wait() == -number
    # After SIGKILL the launcher cleans up by itself, a moment later.
    deadline = time.monotonic() + (30 if number == signal.SIGKILL else 0)
    while processes_in(fp4check.folder) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert processes_in(fp4check.folder) == []


def test_bench_marks_a_wrong_kernels_time(fp4check):
    shapes = ("--shape", "64x512x2", "--shape", "64x320x1", "--runs", 3)
    status, report = fp4check.report("bench", fp4check.planted("k_partial_block_dropped"), *shapes)
    assert (status, [timing["wrong"] for timing in report["timings"]]) == (0, [False, False])
    timing = report["timings"][0]
    assert timing["p10_us"] <= timing["median_us"] <= timing["p90_us"]
    assert timing["ratio"] == pytest.approx(timing["median_us"] / timing["read_only_us"])
    assert timing["gb_per_s"] == pytest.approx(64 * 2 * (256 + 32) / timing["median_us"] / 1000)

    done = fp4check("bench", fp4check.examples / "buggy_kernel.cpp", *shapes)
    assert done.returncode == 1
    assert [("WRONG" in line) for line in done.stdout.splitlines()[2:]] == [False, True, True]
    assert fp4check("bench", fp4check.planted("sound_refuses_outside"), *shapes).returncode == 3
