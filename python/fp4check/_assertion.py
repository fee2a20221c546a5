"""`fp4check check` as an assertion."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from fp4check import _callables
from fp4check._contract import contract_text
from fp4check._installation import program

_PASSED, _FINDING, _BAD_INPUT = 0, 1, 2


class CannotCheckError(RuntimeError):
    """There is no verdict: no device, no PyTorch, or the kernel did not build. It is no AssertionError on purpose."""


def _contract_word(contract: str | os.PathLike[str] | Mapping[str, object], scratch: Path) -> str:
    if not isinstance(contract, Mapping):
        return contract if isinstance(contract, str) else os.path.abspath(contract)
    (scratch / "contract.toml").write_text(contract_text(contract))
    return str(scratch / "contract.toml")


def _shape_word(shape: object) -> str:
    if not isinstance(shape, Sequence) or isinstance(shape, str) or len(shape) not in (3, 4):
        raise ValueError(
            f"shapes must be a list of (M, K, L) or (M, K, L, N), such as [(128, 256, 1)], but it holds {shape!r}"
        )
    return "x".join(map(str, shape))


def _write_submission(text: str, kernel: object, folder: Path) -> Path:
    name = re.sub(r"\W", "", getattr(kernel, "__name__", "kernel"), flags=re.ASCII)[:40]
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, path = tempfile.mkstemp(prefix=f"{name}-", suffix=".py", dir=folder)
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    return Path(path)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _run(words: list[str], report_path: Path) -> tuple[subprocess.CompletedProcess[str], dict[str, Any]]:
    """The second result is the kernel's part of the report, and empty if none was written."""
    done = subprocess.run(
        [program(), "check", f"--json={report_path}", *words],
        env={**os.environ, "FP4CHECK_PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    return done, json.loads(report_path.read_bytes())["kernels"][0] if report_path.exists() else {}


def assert_correct(
    kernel: str | os.PathLike[str] | Callable[..., object],
    *,
    prepare: Callable[..., object] | None = None,
    contract: str | os.PathLike[str] | Mapping[str, object] | None = None,
    device: Literal["cuda", "cpu", "emulated"] | None = None,
    shapes: Iterable[Sequence[int]] = (),
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
) -> dict[str, Any]:
    """Runs `fp4check check`, and returns the kernel's entry of the JSON report if it passes.

    `kernel` is what the command takes, or a callable: one that names its tensors, such as
    linear(x, weight, weight_scales, alpha), or one like a submission's custom_kernel(data). The first kind may name
    `prepared`, which is what `prepare` returned for the weight. `contract` is a built-in name, a file, or a dict of
    its keys. Cases are saved in `out`, else in a new temporary folder. `flags` are more words for the command.

    Raises AssertionError with the shrunk cases, ValueError for bad input, or CannotCheckError.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if _callables.in_worker:
        raise RuntimeError(
            'the worker imports this file, so call assert_correct in a test or under `if __name__ == "__main__"`'
        )
    if not callable(kernel) and not isinstance(kernel, str | os.PathLike):
        raise TypeError(f"kernel must be a path, a built-in name or a callable, not {type(kernel).__name__}")
    if prepare is not None and not (callable(kernel) and callable(prepare)):
        raise TypeError("prepare must be a callable, for a kernel that is one; a file defines fp4check_prepare")
    if isinstance(flags, str):
        raise TypeError(f"flags must be a list of words, such as {flags.split()!r}")
    words = [f"--shape={_shape_word(shape)}" for shape in shapes]
    words += [f"--{name}={value}" for name, value in (("device", device), ("seed", seed)) if value is not None]

    with contextlib.ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fp4check-")))
        if contract is not None:
            words.append(f"--contract={_contract_word(contract, scratch)}")
        folder = Path(tempfile.mkdtemp(prefix="fp4check-cases-") if out is None else out).absolute()
        if out is None:
            cleanup.callback(_remove_if_empty, folder)
        report: dict[str, Any] = {}
        if callable(kernel):
            caller = sys.modules.get(sys._getframe(1).f_globals.get("__name__", ""))
            file = _write_submission(_callables.as_submission(kernel, caller, prepare), kernel, folder)
            cleanup.callback(lambda: None if report.get("findings") else file.unlink())  # A saved case replays on it.
            name = str(file)
        else:
            name = kernel if isinstance(kernel, str) and not kernel.startswith("-") else os.path.abspath(kernel)
        done, report = _run([name, f"--out={folder}", *words, *flags], scratch / "report.json")

    text = (done.stdout + done.stderr).strip()
    if done.returncode == _PASSED and report:
        return report
    if done.returncode == _FINDING and report:
        raise AssertionError(f"the kernel is wrong\n{text}")
    if done.returncode == _BAD_INPUT:
        raise ValueError(text.removeprefix("fp4check: "))
    raise CannotCheckError(f"the kernel could not be checked (exit status {done.returncode})\n{text}")
