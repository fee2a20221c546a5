"""The manual's commands run, its links lead somewhere, and its flags exist."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
        assert fp4check(*words).returncode == ("buggy" in command), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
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
