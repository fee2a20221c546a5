"""What users have stored stays readable. The files beside this one are never rewritten."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(fp4check):
    shutil.copytree(Path(__file__).parent / "format-1", fp4check.folder, dirs_exist_ok=True)
    return fp4check.write("kernel.cpp", (fp4check.examples / "buggy_kernel.cpp").read_text())


def test_a_case_and_a_contract(fp4check, stored):
    (case,) = fp4check.folder.glob("corpus/findings/*.safetensors")
    status, report = fp4check.report("replay", case, stored, "--contract", "contract.toml")
    assert (status, report["findings"][0]["shape"]) == (1, {"m": 1, "k": 64, "l": 1})
    assert report["contract"] == (fp4check.folder / "contract.toml").read_text()


def test_a_contract_of_format_2(fp4check, stored):
    contract = Path(__file__).parent / "format-2" / "contract.toml"
    (case,) = fp4check.folder.glob("corpus/findings/*.safetensors")
    status, report = fp4check.report("replay", case, stored, "--contract", contract)
    assert (status, report["contract"]) == (1, contract.read_text())


def test_a_baseline_and_a_case_with_slack_of_format_2(fp4check):
    folder = Path(__file__).parent / "format-2"
    kernel = fp4check.planted("chosen_faults")
    fp4check.environment["FAULTS"] = "over_reads drops_tail"
    status, report = fp4check.report("check", kernel, "--baseline", folder / "baseline.json")
    assert (status, [finding["known"] for finding in report["findings"] if finding["in_contract"]]) == (0, [True, True])
    status, report = fp4check.report("replay", folder / "with-slack.safetensors", kernel)
    assert (status, "are ignored" in report["findings"][0]["diagnosis"]) == (1, True)


def test_a_spread_case_of_format_2(fp4check):
    source = (fp4check.examples / "kernel.cpp").read_text()
    kernel = fp4check.write("kernel.cpp", source.replace("row < args->m;", "row < args->m % (1 << 23);"))
    case = Path(__file__).parent / "format-2" / "spread.safetensors"
    status, report = fp4check.report("replay", case, kernel)
    assert (status, report["findings"][0]["shape"]["m"]) == (1, 1 << 23)
    assert fp4check("replay", case, fp4check.examples / "kernel.cpp").returncode == 0


def test_a_contract_a_corpus_and_a_baseline_with_tokens(fp4check):
    shutil.copytree(Path(__file__).parent / "format-2" / "tokens", fp4check.folder, dirs_exist_ok=True)
    source = (fp4check.examples / "tokens_kernel.c").read_text()
    kernel = fp4check.write("kernel.c", source.replace("row_of(&args->b, t)", "row_of(&args->b, t % 8)"))
    stored = ("--contract", "contract.toml", "--corpus", "corpus", "--baseline", "baseline.json")
    status, report = fp4check.report("fuzz", kernel, "--cases", 1, *stored)
    (finding,) = report["findings"]
    assert (status, report["corpus"]["still_failing"], finding["known"], finding["shape"]["n"]) == (0, 1, True, 9)
    assert report["contract"] == (fp4check.folder / "contract.toml").read_text()


def test_a_corpus_and_a_baseline(fp4check, stored):
    status, report = fp4check.report("merge", "corpus", "--corpus", "copy")
    assert (status, len(report["findings"])) == (1, 1)
    inputs = "inputs/kernel-0of1-job0.json"
    assert (fp4check.folder / "copy" / inputs).read_text() == (fp4check.folder / "corpus" / inputs).read_text()

    status, report = fp4check.report("fuzz", stored, "--cases", 1, "--corpus", "corpus", "--baseline", "baseline.json")
    assert (status, report["corpus"]["still_failing"], report["findings"][0]["known"]) == (0, 1, True)
    assert fp4check("merge", "corpus").returncode == 0
