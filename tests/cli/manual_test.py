"""The manual's commands run and print what it shows, its links lead somewhere, and its flags exist."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)  # Its language and its text.
CASE_FILE = re.compile(r"fp4check-cases/\S+")


@pytest.fixture
def fp4check(fp4check):
    del fp4check.environment["FP4CHECK_SKIP_LARGE"]  # The manual shows what the defaults print.
    return fp4check


def without_what_varies(report):
    """Drops times, counts of cases, the processor's name, and the hash that a kernel's path gives a case's name."""
    return re.sub(
        r"[\d.]+ s$|[\d,]+ (later |emulated )?cases|^  on (?!an emulated).*?;|-\w{8}\.", "", report, flags=re.M
    )


def assert_shows(quoted, printed):
    """A quoted line of three dots stands for any lines."""
    pattern = ".*".join(map(re.escape, without_what_varies(quoted).split("...\n")))
    assert re.fullmatch(pattern, without_what_varies(printed), re.S), printed


def apply_diff(diff, path):
    old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] == sign) for sign in "-+")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def test_the_readmes_commands_do_what_it_says(fp4check):
    (fp4check.folder / "examples").symlink_to(fp4check.examples)
    readme = (ROOT / "README.md").read_text()
    commands = re.findall(
        r"^(?:\./run|fp4check|    replay  fp4check) ((?:check|fuzz|study|replay) [^#\n]*)", readme, re.M
    )
    assert len(commands) == 5
    for command in commands:
        words = shlex.split(command)
        if words[0] == "replay":  # The name of a case depends on where its kernel is.
            (words[1],) = fp4check.folder.glob("fp4check-cases/buggy_kernel-equivalence-*")
        done = fp4check(*words)
        assert done.returncode == ("buggy" in command), command
        if command == commands[0]:
            assert_shows(dict(CODE_BLOCK.findall(readme))["text"], done.stdout)


def test_the_tutorial_leads_from_a_finding_to_a_pass(fp4check):
    if not (fp4check.build / "lib/fp4check/worker-emulated").exists():
        pytest.skip("the tutorial's kernel needs a build with the CUDA Toolkit")
    (fp4check.folder / "examples").symlink_to(fp4check.examples)
    statuses = []
    saved_case = ""
    for language, text in CODE_BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if language == "cpp":
            assert text in (fp4check.examples / "buggy_kernel.cu").read_text()
        if language == "diff":
            apply_diff(text, fp4check.folder / "gemv.cu")
        for command, quoted in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            program, *words = shlex.split(CASE_FILE.sub(saved_case, command))
            if program != "fp4check":
                subprocess.run([program, *words], cwd=fp4check.folder, check=True)
                continue
            done = fp4check(*words)
            assert_shows(quoted, done.stdout)
            statuses.append(done.returncode)
            saved_case = saved_case or CASE_FILE.findall(done.stdout)[0]
    assert statuses == [1, 1, 0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = CODE_BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_manuals_commands_use_flags_that_exist(fp4check):
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"^ *fp4check (check|replay|infer|fuzz|merge|study|bench) ([^#\n]*)", text, re.M)
    assert len(commands) > 10
    for command, rest in commands:
        known = re.findall(r"--[a-z-]+", fp4check(command, "--help").stdout)
        assert set(re.findall(r" (--[a-z-]+)", " " + rest)) <= set(known), rest
