"""Living with a gate: baselines, shape lists, and the reports that a pull request shows."""

import json
import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

HOSTILE = "a|b `c` ``` <img src=x> [d](e) *f*"


def test_a_baseline_passes_known_findings_fails_new_ones_and_points_out_mended_ones(fp4check):
    buggy = (fp4check.examples / "buggy_kernel.cpp").read_text()
    source = fp4check.write("kernel.cpp", buggy)
    gate = ("check", source, "--baseline", "ci/known.json")
    assert "--update-baseline makes it" in fp4check(*gate).stderr
    assert fp4check(*gate, "--update-baseline").returncode == 0
    path = fp4check.folder / "ci/known.json"
    assert [entry["kernel"] for entry in json.loads(path.read_text())["findings"]] == ["../kernel.cpp"]

    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    status, report = fp4check.report(*gate, "--seed", 2, "--fail-fast", "--junit", "junit.xml")
    assert (status, report["verdict"], report["reason"], report["findings"][0]["known"]) == (0, "pass", None, True)
    assert 'failures="0"' in (fp4check.folder / "junit.xml").read_text()

    crash = "int fp4check_gemv(const fp4check_gemv_args* a) { if (a->l == 3) __builtin_trap(); return old(a); }"
    fp4check.write(source, buggy.replace("int fp4check_gemv(", "static int old(") + crash)
    status, report = fp4check.report(*gate)
    assert status == 1
    assert {f["property"]: f["known"] for f in report["findings"] if f["in_contract"]} == {
        "equivalence": True,
        "crash": False,
    }

    fp4check.write(source, (fp4check.examples / "kernel.cpp").read_text())
    assert fp4check.report(*gate, "--shape", "1x256x1")[1]["mended"] == []
    status, report = fp4check.report(*gate, "--update-baseline")
    assert (status, len(report["mended"]), json.loads(path.read_text())["findings"]) == (0, 1, [])


def test_a_damaged_or_newer_baseline_is_refused_and_kept(fp4check):
    for text, cause in [('{"findings": [', "not a baseline"), ('{"fp4check_baseline": 3}', "upgrade fp4check")]:
        done = fp4check("check", "cpu", "--baseline", fp4check.write("known.json", text), "--update-baseline")
        assert (done.returncode, cause in done.stderr) == (2, True)
        assert (fp4check.folder / "known.json").read_text() == text


def test_a_list_of_shapes_is_tried_or_refused_with_its_line(fp4check):
    shapes = fp4check.write("shapes.txt", "m: 3; k: 64; l: 1; seed: 1111\r\nm: 5; k: 33; l: 2\r\n")
    _, report = fp4check.report("bench", "cpu", "--shapes", shapes, "--runs", 1)
    assert [tuple(timing["shape"].values()) for timing in report["timings"]] == [(3, 64, 1), (5, 33, 2)]
    assert "M to 5, K to 64, L to 2" in fp4check("check", "cpu", "--shapes", shapes).stdout
    done = fp4check("check", "cpu", "--shapes", fp4check.write("huge.csv", "m,k,l\n1,2000000,1\n"))
    assert (done.returncode, "huge.csv:2" in done.stderr, "1048576" in done.stderr) == (2, True, True)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, _attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_names_and_prints_stay_text_in_markdown_and_html(fp4check):
    source = f"""#include <stdio.h>
#include <fp4check/kernel.h>
const char* fp4check_contract(void) {{ return "device = 'cpu'"; }}
int fp4check_gemv(const fp4check_gemv_args* args) {{ puts("{HOSTILE}"); return FP4CHECK_ERROR; }}
"""
    name = fp4check.write(HOSTILE + ".c", source)
    done = fp4check("check", name, "--fail-fast", "--seed", 77, "--markdown", "job.md", "--html", "page.html")
    assert done.returncode == 1
    rendered = MarkdownIt("commonmark").render((fp4check.folder / "job.md").read_text())
    for page in (Page(rendered), Page((fp4check.folder / "page.html").read_text())):
        assert not page.tags & {"img", "a", "em", "script"}
        assert f"FAIL {name}" in page.text
        assert f"printed {HOSTILE}" in page.text
        assert re.search(r"on .*seed 77; fp4check \d", page.text)
        assert 'accumulate = "fp32"' in page.text


def test_every_commands_help_has_an_example(fp4check):
    commands = re.findall(r"^  (\w+)  ", fp4check("--help").stdout, re.MULTILINE)
    assert len(commands) == 8
    for command in commands:
        assert f"Example: fp4check {command}" in fp4check(command, "--help").stdout
