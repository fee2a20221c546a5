"""ci/tidy.py skips a file only while nothing that bears on its result has changed."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "ci" / "tidy.py"
CONFIGURATION = "{Checks: '-*,modernize-use-nullptr', WarningsAsErrors: '*', HeaderFilterRegex: '.*'}"
FILES = {
    ".clang-tidy": CONFIGURATION,
    "code/excused.hpp": "inline int* excused = 0;  // NOLINT\n",
    "code/user.cpp": '#include "excused.hpp"\n#ifdef OLD\nint* old = 0;\n#endif\ntypedef int Number;\n',
    "code/other.cpp": "int other;\n",
}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.records = folder.parent / "records"
        self.environment = dict(os.environ)
        for name, text in FILES.items():
            self.write(name, text)
        self.write("build/Unity/batch.cxx", f'#include "{folder}/code/user.cpp"\n')
        self.configure()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def configure(self, *flags):
        files = [str(self.folder / name) for name in ("build/Unity/batch.cxx", "code/other.cpp")]
        command = ["c++", "-std=c++20", f"-I{self.folder}", *flags, "-o", "object.o", "-c"]
        database = [{"file": file, "command": shlex.join([*command, file])} for file in files]
        self.write("build/compile_commands.json", json.dumps(database))

    def wrap_clang_tidy(self, first_line):
        """With no clang++ beside the wrapper, the build's compiler has to list the headers."""
        self.write("bin/clang-tidy", f'#!/bin/sh\n{first_line}\nexec "{shutil.which("clang-tidy")}" "$@"\n')
        (self.folder / "bin/clang-tidy").chmod(0o755)
        self.environment["PATH"] = f"{self.folder / 'bin'}:{os.environ['PATH']}"

    def lint(self):
        """Returns how many files were linted, and how many had problems."""
        command = [sys.executable, SCRIPT, "build", self.records]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.stdout, done.stderr
        _, linted, faulty = (int(count.split()[0]) for count in done.stdout.splitlines()[-1].split(","))
        assert done.returncode == min(faulty, 1)
        return linted, faulty


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "first clone")
    assert project.lint() == (2, 0)
    return project


def test_another_clone_is_not_linted_again(project, tmp_path):
    assert Project(tmp_path / "second").lint() == (0, 0)


@pytest.mark.parametrize("has_clang", [True, False])
def test_a_header_that_loses_a_comment_is_linted_again_until_it_is_clean(project, has_clang):
    if not has_clang:
        project.wrap_clang_tidy("")
        project.lint()
    project.write("code/excused.hpp", "inline int* excused = 0;\n")
    assert project.lint() == (1, 1)
    assert project.lint() == (1, 1)


def test_a_precompiled_header_counts(project):
    project.write("build/common.hxx", "")
    project.configure("-include", str(project.folder / "build/common.hxx"))
    project.lint()
    project.write("build/common.hxx", "// Edited.\n")
    assert project.lint() == (2, 0)


def test_flags_count(project):
    project.configure("-DOLD")
    assert project.lint() == (2, 1)


def test_configurations_count(project):
    project.write("code/.clang-tidy", CONFIGURATION)
    assert project.lint() == (2, 0)
    project.write(".clang-tidy", CONFIGURATION.replace("nullptr", "using"))
    assert project.lint()[0] == 2


def test_the_version_counts(project):
    project.wrap_clang_tidy("")
    project.lint()
    project.wrap_clang_tidy('[ "$1" != --version ] || echo patched')
    assert project.lint() == (2, 0)


def test_a_missing_header_is_a_problem(project):
    (project.folder / "code/excused.hpp").unlink()
    assert project.lint() == (1, 1)


def test_a_file_that_is_mended_during_the_run_is_not_recorded_as_it_was(project):
    project.wrap_clang_tidy('[ "$1" = --version ] || echo "int other;" >code/other.cpp')
    project.write("code/other.cpp", "int* other = 0;\n")
    assert project.lint()[1] == 0
    project.wrap_clang_tidy("")
    project.write("code/other.cpp", "int* other = 0;\n")
    assert project.lint() == (1, 1)


def test_the_least_used_records_are_dropped(project):
    for record in project.records.iterdir():
        os.utime(record, (0, 0))
    for number in range(5100):
        (project.records / str(number)).touch()
    assert project.lint() == (0, 0)
    assert len(list(project.records.iterdir())) == 5000
    assert project.lint() == (0, 0)
