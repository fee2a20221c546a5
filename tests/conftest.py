"""Runs the built command. FP4CHECK_SUPPORT_DIR names the build's lib/fp4check."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


class Command:
    def __init__(self, folder):
        self.build = Path(os.environ["FP4CHECK_SUPPORT_DIR"]).parents[1]
        self.program = self.build / "bin" / "fp4check"
        self.examples = Path(__file__).parents[1] / "examples"
        self.folder = folder
        self.environment = {**os.environ, "FP4CHECK_CACHE": str(folder / "cache"), "FP4CHECK_PYTHON": sys.executable}

    def __call__(self, *words):
        command = [self.program, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)

    def report(self, *words):
        """Returns the exit status and the first kernel of the JSON report."""
        done = self(*words, "--json", "-")
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)["kernels"][0]

    def planted(self, name):
        return self.build / "tests" / "faults" / f"{name}.so"

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name


@pytest.fixture
def fp4check(tmp_path):
    return Command(tmp_path)
