"""A pass means that it was checked: no failure is dropped, and what the user named is judged or listed."""

import json
import subprocess
from xml.etree import ElementTree

import pytest


@pytest.fixture
def check(fp4check):
    def run(faults, *words):
        fp4check.environment["FAULTS"] = faults
        return fp4check.report("check", fp4check.planted("chosen_faults"), *words)

    return run


def faults_in(report):
    return [finding["diagnosis"] for finding in report["findings"] if finding["in_contract"] and not finding["known"]]


@pytest.mark.parametrize(
    ("mild", "gross"),
    [
        ("truncates", ["negates_long_rows", "garbles_rarely", "zeroes_late_rows"]),
        ("drops_tail", ["drops_first_block", "zeroes_late_rows"]),
        ("ignores_alpha", ["negates_long_rows"]),
        ("over_reads", ["drops_tail"]),
    ],
)
def test_a_baseline_passes_its_own_fault_and_no_other(check, mild, gross):
    assert check(mild, "--baseline", "known.json", "--update-baseline")[0] == 0
    assert check(mild, "--baseline", "known.json", "--seed", 2)[0] == 0
    for fault in gross:
        status, report = check(f"{mild} {fault}", "--baseline", "known.json")
        assert (status, bool(faults_in(report))) == (1, True), fault


def test_failures_that_no_model_predicts_are_no_pass(check):
    status, report = check("scrambles", "--baseline", "known.json", "--update-baseline")
    assert (status, report["verdict"], faults_in(report)) == (3, "not_run", [])
    assert report["unexamined"] > 0
    assert "not examined" in report["reason"]


def test_a_given_shape_on_which_nothing_passes_is_no_pass(check):
    known = ("--baseline", "known.json", "--update-baseline")
    status, report = check("refuses_7_rows", *known, "--shape", "7x64x1", "--shape", "8x64x1")
    assert (status, "no call pass at 7x64x1" in report["reason"]) == (3, True)


def test_values_are_judged_past_an_over_read(check, fp4check):
    _, report = check("over_reads drops_tail")
    (over_read,) = [text for text in faults_in(report) if "reads past the end of sfb" in text]
    (tail,) = [text for text in faults_in(report) if text != over_read]
    assert "from k = 128 on are ignored" in tail
    for finding in report["findings"][:2]:
        assert fp4check("replay", finding["case"], fp4check.planted("chosen_faults")).returncode == 1


def test_an_added_error_is_not_blamed_on_an_address(check):
    (diagnosis,) = faults_in(check("adds_one")[1])
    assert diagnosis.startswith("unexplained: it gives 1 where the answer is 0")


def test_one_faults_sizes_are_no_condition_of_another(check):
    (diagnosis,) = [text for text in faults_in(check("drops_tail ignores_alpha")[1]) if "alpha" in text]
    assert diagnosis == "alpha is ignored"


def test_a_size_that_is_refused_is_not_taken_for_one_that_passes(check):
    (negated,) = [text for text in faults_in(check("refuses_few_rows negates_long_rows")[1]) if "refuses" not in text]
    assert negated.endswith("(when K is at least 2048)")


def test_a_timeout_that_does_not_come_again_is_no_finding(check, fp4check):
    status, report = check("stalls_once", "--timeout", 3, "--shape", "3x64x1")
    assert (status, report["findings"], (fp4check.folder / "stalled").exists()) == (0, [], True)


def test_a_shape_that_cannot_be_tried_is_in_every_report(check, fp4check):
    shapes = ("--shape", "2x32x1", "--shape", "2x33x1")
    status, report = check("", *shapes, "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html")
    omission = {"kind": "shape", "name": "2x33x1", "reason": "it is outside the contract", "required": True}
    assert (status, report["verdict"], report["not_tried"]) == (3, "not_run", [omission])
    (skipped,) = ElementTree.parse(fp4check.folder / "a.xml").findall(".//testcase[skipped]")
    assert skipped.get("name") == "shape 2x33x1"
    for page in ("a.md", "a.html"):
        assert "not tried: shape 2x33x1" in (fp4check.folder / page).read_text()

    status, report = check("", *shapes, "--allow-partial")
    assert (status, report["verdict"], report["not_tried"]) == (0, "pass", [omission])
    assert fp4check("fuzz", fp4check.planted("chosen_faults"), "--cases", 9, *shapes).returncode == 3


def test_notes_are_one_line_each_after_the_findings(fp4check):
    lines = fp4check("check", fp4check.planted("several_faults")).stdout.splitlines()
    first_note = next(i for i, line in enumerate(lines) if line.startswith("  note,"))
    assert any("replay" in line for line in lines[:first_note])
    assert all(line.startswith("  note,") for line in lines[first_note:])


def test_parallel_updates_of_one_baseline_all_land(fp4check):
    kernels = ["alpha_inverted", "alpha_sign_lost", "f16_output_ties_away", "sfb_zero_as_normal"]
    update = ["--shape", "2x64x1", "--baseline", "known.json", "--update-baseline"]
    commands = [[fp4check.program, "check", fp4check.planted(kernel), *update] for kernel in kernels]
    runs = [subprocess.Popen(command, cwd=fp4check.folder, stdout=subprocess.DEVNULL) for command in commands]
    assert [run.wait() for run in runs] == [0] * len(runs)
    entries = json.loads((fp4check.folder / "known.json").read_text())["findings"]
    assert {entry["kernel"].split("/")[-1] for entry in entries} == {f"{kernel}.so" for kernel in kernels}
