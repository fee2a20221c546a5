"""Runs weights_probe.cpp, and decodes what it gives with ml_dtypes."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import safe_open

E2M1, E4M3, E8M0 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu


def unpack(values):
    return np.stack([values & 15, values >> 4], axis=-1).reshape(len(values), -1)


@dataclass
class Layer:
    values: np.ndarray
    scales: np.ndarray
    factor: np.ndarray
    original: np.ndarray | None = None
    format: str = "nvfp4"

    def dequantised(self):
        values = self.values.view(E4M3) if self.format == "mxfp8" else unpack(self.values).view(E2M1)
        scale_type, block = (E4M3, 16) if self.format == "nvfp4" else (E8M0, 32)
        scales = self.scales.view(scale_type).astype(np.float64).repeat(block, axis=1)
        return values.astype(np.float64) * scales * self.factor


class Probe:
    def __init__(self, folder):
        self.program = Path(os.environ["FP4CHECK_SUPPORT_DIR"]).parents[1] / "tests" / "weights_probe"
        self.folder = folder

    def _start(self, job, path, flags):
        words = [str(word) for flag in flags.items() for word in flag]
        return subprocess.run([self.program, job, path, self.folder / "out", *words], capture_output=True, text=True)

    def _run(self, job, path, **flags):
        done = self._start(job, path, flags)
        assert done.returncode == 0, done.stderr
        with safe_open(self.folder / "out", "np") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118

    def layers(self, path, **flags):
        tensors, metadata = self._run("layers", path, **flags)
        parts = ("values", "scales", "factor", "original")
        names = metadata["names"].splitlines()
        return {
            name: Layer(*(tensors.get(f"{name}/{part}") for part in parts), metadata[f"{name}/format"])
            for name in names
        }

    def unread(self, path, **flags):
        return self._run("walk", path, **flags)[1].get("unread", "").splitlines()

    def quantise(self, matrix, **flags):
        np.save(self.folder / "w.npy", matrix)
        return self.layers(self.folder / "w.npy", **flags)["w"]

    def peak_bytes(self, path, **flags):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", self._run("walk", path, **flags)[1]["status"])[1])

    def vectors(self, path):
        return self._run("vectors", path)[0]["vectors"]

    def casts(self, numbers):
        numbers.astype(np.float32).tofile(self.folder / "numbers")
        return {name: codes[0] for name, codes in self._run("casts", self.folder / "numbers")[0].items()}

    def refuses(self, path, *phrases, job="walk", **flags):
        done = self._start(job, path, flags)
        assert done.returncode == 2, done.stderr
        for phrase in phrases:
            assert str(phrase) in done.stderr
